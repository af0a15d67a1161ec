//! A proxy in front of the shared moto server. It records each call, and gives the replies that moto cannot.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};

use pleach_sandbox::Process;

/// The moto process and its port. Calls are serialized, because moto's state is not thread-safe.
static MOTO: LazyLock<Mutex<(Process, u16)>> =
    LazyLock::new(|| Mutex::new(pleach_sandbox::aws::moto().unwrap()));

#[derive(Clone)]
pub struct Call {
    /// The API action, such as `CreateStack`, or the HTTP method for S3.
    pub action: String,
    pub body: String,
    pub head: String,
}

/// The status and the body.
pub type Reply = (u16, String);
type Rule = Arc<dyn Fn(&Call) -> Reply + Send + Sync>;

impl Call {
    pub fn field(&self, name: &str) -> String {
        form_urlencoded::parse(self.body.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
            .unwrap_or_default()
    }

    fn read(stream: &TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let mut head = String::new();
        while reader.read_line(&mut head).unwrap() > 2 {}
        let header = |name: &str| {
            head.lines()
                .find_map(|line| line.to_lowercase().starts_with(name).then(|| line[name.len()..].to_owned()))
        };
        let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        let mut call = Self {
            action: String::new(),
            body: String::from_utf8(body).unwrap(),
            head: head.trim_end().into(),
        };
        call.action = match header("x-amz-target: ") {
            Some(target) => target.rsplit('.').next().unwrap().into(),
            None if head.starts_with("POST") => call.field("Action"),
            None => head.split(' ').next().unwrap().into(),
        };
        call
    }

    /// Forwards the call to moto.
    pub fn pass(&self) -> Reply {
        let moto = MOTO.lock().unwrap();
        let mut reply = String::new();
        let mut stream = TcpStream::connect(("127.0.0.1", moto.1)).unwrap();
        write!(stream, "{}\r\nConnection: close\r\n\r\n{}", self.head, self.body).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
    }
}

pub fn failure(code: &str, message: &str) -> Reply {
    (
        400,
        format!(
            "<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
        ),
    )
}

pub fn result(call: &Call, inner: &str) -> Reply {
    (200, format!("<{0}Response><{0}Result>{inner}</{0}Result></{0}Response>", call.action))
}

pub struct Proxy {
    pub port: u16,
    calls: Arc<Mutex<Vec<Call>>>,
    rule: Arc<Mutex<Rule>>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            calls: Arc::default(),
            rule: Arc::new(Mutex::new(Arc::new(Call::pass))),
        };
        let calls = proxy.calls.clone();
        let rule = proxy.rule.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let call = Call::read(&stream);
                let rule = rule.lock().unwrap().clone();
                calls.lock().unwrap().push(call.clone());
                let (status, body) = rule(&call);
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        proxy
    }

    pub fn rule(&self, rule: impl Fn(&Call) -> Reply + Send + Sync + 'static) {
        *self.rule.lock().unwrap() = Arc::new(rule);
    }

    pub fn take(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    /// Takes the recorded calls and returns the actions that write, with consecutive repeats collapsed.
    pub fn take_writes(&self) -> Vec<String> {
        let mut writes = Vec::from_iter(self.take().into_iter().map(|call| call.action));
        writes.retain(|action| !["Describe", "List", "Get"].iter().any(|verb| action.starts_with(verb)));
        writes.dedup();
        writes
    }

    /// Calls moto directly, without recording the call. `line` is the request line, optionally followed by
    /// headers.
    pub fn call(&self, service: &str, line: &str, body: &str) -> String {
        let (line, headers) =
            line.split_once('\n').unwrap_or((line, "Content-Type: application/octet-stream"));
        let signed = format!(
            "AWS4-HMAC-SHA256 Credential=dummy/20260101/us-west-2/{service}/aws4_request, \
             SignedHeaders=host, Signature=0"
        );
        let head = format!(
            "{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: {signed}\r\nContent-Length: {}\r\n\
             {headers}",
            body.len()
        );
        Call { action: String::new(), body: body.into(), head }.pass().1
    }

    #[track_caller]
    pub fn ask(&self, service: &str, action: &str, fields: &[(&str, &str)]) -> String {
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("Action", action)
            .extend_pairs(fields)
            .finish();
        let reply = self.call(service, "POST /\nContent-Type: application/x-www-form-urlencoded", &body);
        assert!(reply.contains(&format!("<{action}Response")), "{reply}");
        reply
    }

    pub fn secrets(&self, action: &str, request: serde_json::Value) -> serde_json::Value {
        let line = format!(
            "POST /\nContent-Type: application/x-amz-json-1.1\r\nX-Amz-Target: secretsmanager.{action}"
        );
        serde_json::from_str(&self.call("secretsmanager", &line, &request.to_string())).unwrap()
    }
}

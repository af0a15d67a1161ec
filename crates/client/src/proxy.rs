//! Which proxy a request goes through, by the rules of Go's HTTP client.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

#[derive(Clone)]
pub struct Proxy {
    /// The proxy's own address. Its scheme is `https` if the connection to it is encrypted, and else `http`.
    pub address: Uri,
    pub is_socks: bool,
    /// The user name and the password.
    pub login: Option<(String, String)>,
}

impl Proxy {
    /// The error does not quote the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, String> {
        let invalid = || "the proxy's URL must begin with http://, https:// or socks5://".to_owned();
        let url: Uri = url.parse().map_err(|_| invalid())?;
        let (scheme, default_port, is_socks) = match url.scheme_str() {
            Some("http") => ("http", 80, false),
            Some("https") => ("https", 443, false),
            Some("socks5" | "socks5h") => ("http", 1080, true),
            _ => return Err(invalid()),
        };
        let authority = url.authority().ok_or_else(invalid)?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = authority.as_str().rsplit_once('@').map(|(login, _)| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            (decoded(user), decoded(password))
        });
        let address = format!("{scheme}://{}:{}", authority.host(), url.port_u16().unwrap_or(default_port));
        Ok(Self { address: address.parse().map_err(|_| invalid())?, is_socks, login })
    }

    /// Returns the proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for `server`.
    pub fn from_environment(server: &Uri) -> Result<Option<Self>, String> {
        let variable = |name: &str| {
            let values = [name.to_owned(), name.to_lowercase()].map(|name| std::env::var(name).ok());
            values.into_iter().flatten().find(|value| !value.is_empty())
        };
        let is_plain = server.scheme_str() == Some("http");
        let (name, default_port) = if is_plain { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
        let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = server.port_u16().unwrap_or(default_port);
        let exempt = variable("NO_PROXY").unwrap_or_default();
        let Some(url) = variable(name).filter(|_| !is_exempt(host, port, &exempt)) else { return Ok(None) };
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        Self::parse(&url).map(Some).map_err(|problem| format!("{problem}, in {name}"))
    }
}

/// Returns whether a server is reached directly. An entry of `no_proxy` that means nothing is ignored.
fn is_exempt(host: &str, port: u16, no_proxy: &str) -> bool {
    let host = host.to_lowercase();
    let address = host.parse::<IpAddr>().ok().map(|address| address.to_canonical());
    let matches = |entry: &str| {
        if let Ok(range) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| range.contains(&address));
        }
        let with_port = entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err());
        let (name, listed_port) = with_port.unwrap_or((entry, ""));
        let name = name.trim_matches(['[', ']']);
        let is_host = match (name.parse::<IpAddr>(), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
            (Ok(listed), _) => address == Some(listed.to_canonical()),
            _ if address.is_some() || name.is_empty() => false,
            (_, Some(domain)) => host.ends_with(&format!(".{domain}")),
            (_, None) => host == name || host.ends_with(&format!(".{name}")),
        };
        entry == "*" || (is_host && (listed_port.is_empty() || listed_port == port.to_string()))
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.to_lowercase().split(',').map(str::trim).any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        let table = [
            ("api.example.com", "", false),
            ("api.example.com", "other.test,", false),
            ("api.example.com", "169.254/16, Example.com", true),
            ("example.com", "example.com", true),
            ("badexample.com", "example.com", false),
            ("example.com", ".example.com", false),
            ("api.example.com", "*.example.com", true),
            ("api.example.com", "example.com:6443", true),
            ("api.example.com", "example.com:443", false),
            ("api.example.com.", ",:6443", false),
            ("api.example.com", "a,*", true),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "10.1.2.3:6443", true),
            ("10.1.2.3", "2.3,10/8,10.1.2.4", false),
            ("fd00::1", "fd00::1", true),
            ("fd00::1", "[fd00::1]:1", false),
            ("127.0.0.2", "", true),
            ("localhost", "", true),
        ];
        for (host, no_proxy, expected) in table {
            assert_eq!(is_exempt(host, 6443, no_proxy), expected, "{host} under {no_proxy:?}");
        }
    }
}

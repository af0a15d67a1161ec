//! Another party's slow webhook, which holds a request between its admission and its storage.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use pleach_core::kind::KindInfo;

use super::*;

/// A webhook that accepts connections and never answers, so the API server waits a second and then continues.
pub struct SlowWebhook {
    api: Api,
    configuration: Value,
    address: SocketAddr,
    calls: Arc<AtomicUsize>,
    is_stopped: Arc<AtomicBool>,
}

impl SlowWebhook {
    /// Slows `operation` on `kind` in or of `namespaces`, which must exist.
    /// Waits until the webhook has taken effect.
    pub fn start(api: &Api, operation: &str, kind: &KindInfo, namespaces: &[&str]) -> Self {
        Self::with_policy(api, operation, kind, namespaces, "Ignore")
    }

    /// Works like `start`, but the API server refuses the request after the wait.
    pub fn refusing(api: &Api, operation: &str, kind: &KindInfo, namespaces: &[&str]) -> Self {
        Self::with_policy(api, operation, kind, namespaces, "Fail")
    }

    fn with_policy(
        api: &Api,
        operation: &str,
        kind: &KindInfo,
        namespaces: &[&str],
        failure_policy: &str,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let calls = Arc::<AtomicUsize>::default();
        let is_stopped = Arc::<AtomicBool>::default();
        std::thread::spawn({
            let calls = calls.clone();
            let is_stopped = is_stopped.clone();
            move || {
                let mut held = Vec::new();
                for connection in listener.incoming().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                    held.push(connection);
                    calls.store(held.len(), Ordering::SeqCst);
                }
            }
        });

        let rule = |operation: &str, group: &str, resource: &str| {
            json!({
                "apiGroups": [group],
                "apiVersions": ["*"],
                "resources": [resource],
                "operations": [operation],
            })
        };
        let only = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
        let webhook = json!({
            "name": "slow.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": failure_policy,
            "timeoutSeconds": 1,
            "clientConfig": {"url": format!("https://{address}/")},
            "namespaceSelector": {"matchExpressions": [only]},
            // Nothing else creates PodTemplates, so one can show when the webhook has taken effect.
            "rules": [rule(operation, &kind.group, &kind.resource), rule("CREATE", "", "podtemplates")],
        });
        let configuration = object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "",
            &format!("slow-{}", namespaces[0]),
            json!({"webhooks": [webhook]}),
        );
        api.make([configuration.clone()]);
        let template = json!({"template": {"spec": pod("", "probe")["spec"]}});
        let probe = object("v1", "PodTemplate", namespaces[0], "probe", template);
        let slow =
            Self { api: Api::new(api.kubeconfig.clone(), None), configuration, address, calls, is_stopped };
        eventually(|| api.try_out(&probe).is_ok() == (failure_policy == "Ignore") && slow.calls() > 0);
        slow
    }

    /// Returns how many requests the webhook has held so far.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::SeqCst)
    }
}

impl Drop for SlowWebhook {
    fn drop(&mut self) {
        let _ = self.api.remove(&self.configuration);
        self.is_stopped.store(true, Ordering::SeqCst);
        // The listener sees the flag only when a connection wakes it.
        let _ = TcpStream::connect(self.address);
    }
}

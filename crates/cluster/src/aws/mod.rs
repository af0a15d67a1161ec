//! The calls to AWS, with the SDK's own credentials, paging and retries.

mod events;
mod secrets;
mod stacks;

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use pleach_stacks::store::Upload;

pub use self::stacks::{Deployment, Summary};

const AMI_PARAMETER: &str = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

pub struct Aws {
    config: SdkConfig,
    cloudformation: aws_sdk_cloudformation::Client,
    s3: aws_sdk_s3::Client,
    secrets: aws_sdk_secretsmanager::Client,
}

/// Converts an SDK error, keeping only AWS's message. The request and the response may contain a key.
fn aws_error(error: impl ProvideErrorMetadata + Error) -> anyhow::Error {
    if let Some(code) = error.code() {
        return anyhow!("{code}: {}", error.message().unwrap_or("AWS gives no reason"));
    }
    let first: &dyn Error = &error;
    let mut causes = Vec::from_iter(
        std::iter::successors(Some(first), |error| (*error).source()).map(ToString::to_string),
    );
    causes.retain(|cause| !["dispatch failure", "other", "io error"].contains(&cause.as_str()));
    causes.dedup();
    if causes.iter().any(|cause| cause.contains("credential provider was not enabled")) {
        return anyhow!("there are no AWS credentials; log in, or check the name given to --profile");
    }
    anyhow!("{}; check the AWS credentials and the network", causes.join(": "))
}

impl Aws {
    pub async fn connect(region: &str, profile: Option<&str>) -> Self {
        // This is the SDK's default HTTP client, but with ring as its cryptography provider.
        let client =
            aws_smithy_http_client::Builder::new().build_with_connector_fn(|settings, components| {
                let mut connector = aws_smithy_http_client::Connector::builder()
                    .tls_provider(Provider::Rustls(CryptoMode::Ring));
                connector
                    .set_connector_settings(settings.cloned())
                    .set_sleep_impl(components.and_then(|components| components.sleep_impl()));
                connector.proxy_config(ProxyConfig::from_env()).build()
            });
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(Region::new(region.to_owned()))
            .http_client(client.clone())
            .timeout_config(
                TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(120)).build(),
            );
        if let Some(profile) = profile {
            // The default chain prefers keys in the environment, which may belong to another account.
            let base = ProviderConfig::without_region()
                .with_region(Some(Region::new(region.to_owned())))
                .with_http_client(client);
            let base = base.with_behavior_version(Some(BehaviorVersion::latest()));
            let credentials =
                ProfileFileCredentialsProvider::builder().configure(&base).profile_name(profile).build();
            loader = loader.profile_name(profile).credentials_provider(credentials);
        }
        let config = loader.load().await;
        let cloudformation = aws_sdk_cloudformation::Client::new(&config);
        Self {
            cloudformation,
            s3: aws_sdk_s3::Client::new(&config),
            secrets: aws_sdk_secretsmanager::Client::new(&config),
            config,
        }
    }

    pub async fn current_image(&self) -> Result<String> {
        let reply = aws_sdk_ssm::Client::new(&self.config)
            .get_parameter()
            .name(AMI_PARAMETER)
            .send()
            .await
            .map_err(aws_error)?;
        reply.parameter.and_then(|parameter| parameter.value).context("AWS names no image")
    }

    pub async fn upload(&self, bucket: &str, Upload { key, bytes }: &Upload) -> Result<()> {
        let sent = self.s3.put_object().bucket(bucket).key(key).body(bytes.clone().into()).send().await;
        sent.map(drop).map_err(aws_error).with_context(|| {
            format!(
                "cannot write s3://{bucket}/{key}; s3URI must name a bucket of yours in the cluster's region"
            )
        })
    }
}

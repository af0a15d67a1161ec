//! Generates the gRPC services, with no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(["tfplugin6.proto", "controller.proto"], ["proto"])?;
    let builder = tonic_prost_build::configure().build_client(false).generate_default_stubs(true);
    Ok(builder.disable_comments(["."]).compile_fds(files)?)
}

//! SeaweedFS, as an S3 service on loopback.

use std::{net::TcpListener, process::Command};

use tempfile::TempDir;

use crate::{Process, binary, unpacked, wait_until};

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "framewire"), ("AWS_SECRET_ACCESS_KEY", "only-for-tests")];

pub struct ObjectStore {
    pub process: Process,
    endpoint: String,
    _folder: TempDir,
}

impl ObjectStore {
    pub const ADDRESS: &str = "s3://homes/of/tests";

    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let flags =
            ["master", "volume", "filer", "s3"].map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        let listeners = flags.each_ref().map(|_| [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()));
        let ports = listeners.map(|pair| pair.map(|listener| listener.local_addr().unwrap().port()));
        let mut command = Command::new(unpacked("weed"));
        command.args(["server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.", "-master.telemetry=false"]);
        command.args([
            "-master.volumeSizeLimitMB=256",
            "-volume.max=20",
            "-volume.preStopSeconds=0",
            "-s3.port.iceberg=0",
        ]);
        command
            .args(flags.as_flattened().iter().zip(ports.as_flattened()).map(|(flag, port)| format!("{flag}={port}")));
        let process = Process::start(command.current_dir(&folder).envs(KEYS));
        let endpoint = format!("http://127.0.0.1:{}", ports[3][0]);
        let put = |path: &str| {
            let mut curl = Command::new("curl");
            curl.args(["--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", "PUT"]);
            curl.args(["--user", &format!("{}:{}", KEYS[0].1, KEYS[1].1), &format!("{endpoint}/{path}")]);
            curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).output().unwrap().status.success()
        };
        wait_until("a bucket", || put("homes"));
        Self { process, endpoint, _folder: folder }
    }

    /// `framewire`, with the variables that lead here.
    pub fn client(&self) -> Command {
        let mut command = Command::new(binary("framewire"));
        command.envs(KEYS).env("AWS_ENDPOINT", &self.endpoint).env("NO_PROXY", "127.0.0.1");
        command
    }
}

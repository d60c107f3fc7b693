//! SeaweedFS, as an S3 service on loopback.

use std::{net::TcpListener, process::Command};

use tempfile::TempDir;

use crate::{Process, binary, unpacked, wait_until};

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "framewire"), ("AWS_SECRET_ACCESS_KEY", "only-for-tests")];

pub struct ObjectStore {
    pub process: Process,
    /// As `HOST:PORT`.
    pub address: String,
    command: Command,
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
        let store = Self { process, address: format!("127.0.0.1:{}", ports[3][0]), command, _folder: folder };
        wait_until("a bucket", || store.request("PUT", "homes").is_some());
        store
    }

    /// After it was killed.
    pub fn restart(&mut self) {
        self.process = Process::start(&mut self.command);
        wait_until("the bucket", || self.request("GET", "homes").is_some());
    }

    fn request(&self, method: &str, path: &str) -> Option<Vec<u8>> {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", method]);
        curl.args(["--user", &format!("{}:{}", KEYS[0].1, KEYS[1].1), &format!("http://{}/{path}", self.address)]);
        let output = curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).output().unwrap();
        output.status.success().then_some(output.stdout)
    }

    /// Of every object.
    pub fn keys(&self) -> Vec<String> {
        let listing = String::from_utf8(self.request("GET", "homes").unwrap()).unwrap();
        listing.split("<Key>").skip(1).map(|rest| rest.split('<').next().unwrap().into()).collect()
    }

    /// The variables that lead to a store at this address, which may be a gate's.
    pub fn environment(address: &str) -> Vec<(String, String)> {
        let endpoint = format!("http://{address}");
        let all = KEYS.into_iter().chain([("AWS_ENDPOINT", endpoint.as_str()), ("NO_PROXY", "127.0.0.1")]);
        all.map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// `framewire`, with the variables that lead here.
    pub fn client(&self) -> Command {
        let mut command = Command::new(binary("framewire"));
        command.envs(Self::environment(&self.address));
        command
    }
}

use std::{net::IpAddr, process::Command};

use tempfile::TempDir;

/// A private certificate authority. Its folder has `ca.pem`, and the last `chain.pem` and `key.pem` that it issued.
pub(crate) struct Authority(TempDir);

impl Authority {
    pub(crate) fn new() -> Self {
        let authority = Self(TempDir::new().unwrap());
        authority.openssl("-subj /CN=authority -keyout ca.key -out ca.pem");
        authority
    }

    pub(crate) fn issue(&self, address: &str) {
        let names = format!("-subj /CN=relay -addext subjectAltName=IP:{}", address.parse::<IpAddr>().unwrap());
        self.openssl(&format!(
            "{names} -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key -keyout key.pem -out chain.pem"
        ));
    }

    pub(crate) fn file(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn openssl(&self, arguments: &str) {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let output = Command::new("openssl")
            .args(request.split(' ').chain(arguments.split(' ')))
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

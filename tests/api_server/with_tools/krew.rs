//! The plugin, packed as the release workflow packs it, and installed by the real krew.
//!
//! Needs: kubectl kubectl-krew

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use rig::tool;

use crate::kubectl::Person;
use crate::{BINARY, leader, quick_rig};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PLATFORMS: [&str; 4] = ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"];

/// Only this machine's is a program, so a manifest that picks another fails.
fn write_binaries(folder: &Path) {
    let ours = format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH);
    let ours = (ours.replace("macos", "darwin"))
        .replace("x86_64", "amd64")
        .replace("aarch64", "arm64");
    for platform in PLATFORMS {
        fs::create_dir_all(folder.join(platform)).unwrap();
        let file = folder.join(platform).join("leasehold");
        match platform == ours {
            true => symlink(BINARY, file).unwrap(),
            false => fs::write(file, "for another machine").unwrap(),
        }
    }
}

/// Answers one download from a release with these files. Gives the repository's URL.
fn serve_release(files: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        let lines = BufReader::new(&client).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let path = head[0].split(' ').nth(1).unwrap();
        let name = path.strip_prefix(&format!("/releases/download/v{VERSION}/"));
        let file = fs::read(files.join(name.unwrap())).unwrap();
        client.write_all(b"HTTP/1.0 200 OK\r\n\r\n").unwrap();
        client.write_all(&file).unwrap();
    });
    url
}

#[test]
fn krew_installs_a_working_plugin_from_the_manifest() {
    let rig = quick_rig();
    let (home, release) = (rig.folder(), rig.folder().join("release"));
    write_binaries(&home.join("binaries"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/package-plugin");
    let mut package = Command::new(script);
    package.args([VERSION, &serve_release(release.clone())]);
    let packed = package.arg(home.join("binaries")).arg(&release).output();
    assert!(packed.as_ref().unwrap().status.success(), "{packed:?}");

    let _leader = leader(&rig, "a");
    let person = Person::with(&rig, &["list"]);
    symlink(tool("kubectl-krew"), home.join("kubectl-krew")).unwrap();
    let path = std::env::join_paths([home, &home.join(".krew/bin")]).unwrap();
    let kubectl = |line: &str| {
        let mut command = Command::new(tool("kubectl"));
        command.env_clear().env("PATH", &path).env("HOME", home);
        command.env("KUBECONFIG", person.access.kubeconfig());
        // Or krew would ask the internet for its own latest version.
        command.env("KREW_NO_UPGRADE_CHECK", "1");
        let output = rig.run(command.current_dir(&release).args(line.split(' ')));
        assert_eq!(output.code, Some(0), "{output:?}");
        output.stdout
    };
    kubectl("krew install --manifest leasehold.yaml");
    assert!(kubectl("leasehold --version").contains(VERSION));
    assert!(kubectl("leasehold list").contains("\nweb     a "));
}

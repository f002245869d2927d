//! SIGINT, SIGTERM, and programs that hang.

use std::process::Child;
use std::sync::mpsc::channel;

use rustix::process::{Pid, Signal, kill_process};

use super::MAY_HAVE_HAPPENED;
use super::disk::DiskFault;
use crate::support::{Ran, TOKEN, World, eventually, read, snapshot, write};

const SECRET: &str = "--kubeconfig-secret default/demo --no-aws";

fn stop(mut child: Child, signal: Signal) -> Ran {
    kill_process(Pid::from_child(&child), signal).unwrap();
    eventually("kopsan to obey the signal", || {
        child.try_wait().unwrap().is_some()
    });
    Ran::of(child.wait_with_output().unwrap())
}

#[test]
fn a_signal_during_the_write_releases_the_kubeconfigs_lock() {
    let world = World::broken("");
    let files = world.files();
    for (signal, code, at) in [(Signal::INT, 130, 1), (Signal::TERM, 143, 2)] {
        let fault = DiskFault {
            how: "stop",
            at,
            only: Some(("fsync", "home/.kube")),
        };
        let fix = fault.spawn(&world, "fix --yes");
        assert!(world.path("home/.kube/config.lock").exists());
        let ran = stop(fix, signal);
        assert_eq!(snapshot(world.path("home/.kube")).len(), 1);
        ran.exits(code);
    }
    let fault = DiskFault {
        how: "stop",
        at: 1,
        only: Some(("fsync", "home/.kube")),
    };
    stop(fault.spawn(&world, "undo --yes"), Signal::INT).exits(130);
    assert_eq!(snapshot(world.path("home/.kube")).len(), 1);
    world.kopsan("undo --yes").exits(0);
    assert_eq!(world.files(), files);
}

#[test]
fn an_interrupted_fix_reports_what_it_has_written() {
    let world = World::broken("s3: true");
    let files = world.files();
    let ((reached, has_reached), (resume, resumed)) = (channel(), channel::<()>());
    world.aws.script(move |action, _, _| {
        if action == "PutObject" {
            let _ = reached.send(());
            let _ = resumed.recv();
        }
        None
    });
    let fix = world
        .command("fix --yes --timeout 3m --output json")
        .spawn();
    has_reached.recv().unwrap();
    stop(fix.unwrap(), Signal::TERM)
        .exits(143)
        .steps(&["edit-kubeconfig done", "store-certificate failed"])
        .says(MAY_HAVE_HAPPENED);
    drop(resume);
    world
        .json("undo --yes")
        .steps(&["store-certificate done", "edit-kubeconfig done"]);
    assert_eq!(world.files(), files);
}

/// The user's only credential is a plugin that runs `script`.
fn with_plugin(script: &str) -> World {
    let world = World::new("");
    write(world.path("plugin.sh"), script);
    let exec = format!(
        "exec: {{apiVersion: client.authentication.k8s.io/v1beta1, command: sh, args: ['{}'], env: [{{name: ROOT, value: '{}'}}]}}",
        world.text("plugin.sh"),
        world.text("")
    );
    world.edit_kubeconfig(&format!("token: {TOKEN}"), &exec);
    // The Kubernetes client asks the system's resolver for a name.
    let lb = format!("{}:{}", world.cluster.lb, world.server.port);
    let by_address = format!(
        "127.0.0.1:{}\n    tls-server-name: kubernetes",
        world.server.port
    );
    world.edit_kubeconfig(&lb, &by_address);
    world
}

/// It ends by itself once the sandbox is gone.
const HANGS: &str = r#"(while [ -d "$ROOT" ]; do sleep 0.2; done) & echo "$$ $!" >"$ROOT/new"; mv "$ROOT/new" "$ROOT/pids"; wait"#;

fn assert_programs_end(world: &World) {
    for pid in read(world.path("pids")).split_whitespace() {
        eventually("the programs in `pids` to end", || {
            let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
            stat.map_or(true, |stat| stat.contains(") Z "))
        });
    }
}

#[test]
fn a_plugin_that_hangs_is_stopped_by_the_timeout() {
    let world = with_plugin(HANGS);
    let command = format!("check demo.k8s.local {SECRET} --timeout 2s");
    let mut check = world.command(&command).spawn().unwrap();
    eventually("kopsan to give up", || check.try_wait().unwrap().is_some());
    Ran::of(check.wait_with_output().unwrap())
        .exits(1)
        .says("exec plugin: it was stopped after 2s");
    assert_programs_end(&world);
}

#[test]
fn a_signal_ends_watch_and_check_and_the_plugin_that_they_wait_for() {
    for (command, code) in [("watch", 0), ("check", 143)] {
        let world = with_plugin(HANGS);
        let child = world
            .command(&format!("{command} {SECRET} --timeout 1h"))
            .spawn();
        eventually("the plugin to start", || world.path("pids").exists());
        stop(child.unwrap(), Signal::TERM).exits(code);
        assert_programs_end(&world);
    }
}

#[test]
fn a_signal_ends_the_program_that_pulls_the_state() {
    for (command, signal, code, trap) in [
        ("check", Signal::INT, 130, "touch ../asked; exit"),
        ("watch", Signal::TERM, 0, "touch ../asked; exit"),
        ("fix --yes", Signal::TERM, 143, "touch ../asked"),
    ] {
        let world = World::new("");
        let script = format!(
            "#!/bin/sh\ntrap '{trap}' TERM\necho $$ >../new; mv ../new ../pids\nwhile [ -e ../pids ]; do sleep 0.1; done\n"
        );
        write(world.path("terraform"), script);
        world.run("chmod", "+x ~/terraform").exits(0);
        let words = format!("{command} --pull-state=~/terraform --timeout 1h");
        let kopsan = world.command(&words).spawn().unwrap();
        eventually("the program to start", || world.path("pids").exists());
        let ran = stop(kopsan, signal);
        assert_programs_end(&world);
        assert!(world.path("asked").exists(), "SIGTERM comes before SIGKILL");
        ran.exits(code);
    }
}

#[test]
fn a_plugin_runs_once_and_its_token_goes_to_the_server_alone() {
    let world = with_plugin(
        r#"echo "$KUBERNETES_EXEC_INFO" >>"$ROOT/runs"; echo from-the-plugin >&2
        echo '{"kind": "ExecCredential", "status": {"token": "from-the-plugin"}}'"#,
    );
    world
        .kopsan(&format!("check demo.k8s.local {SECRET} -vv"))
        .never_says("from-the-plugin");
    let request = world.api.state().calls[0].clone();
    assert_eq!(request.headers["authorization"], "Bearer from-the-plugin");
    let info: serde_json::Value = serde_json::from_str(&read(world.path("runs"))).unwrap();
    assert_eq!(info["apiVersion"], "client.authentication.k8s.io/v1beta1");
    assert_eq!(info["spec"]["interactive"], false);
}

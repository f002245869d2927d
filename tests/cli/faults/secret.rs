//! A kubeconfig Secret whose update gets no clear answer.

use std::io::{BufReader, Write};
use std::sync::{Arc, Mutex};

use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::MAY_HAVE_HAPPENED;
use crate::support::http::{listen, read_request};
use crate::support::{World, base64, tls_config, write};

const FIX: &str =
    "fix --yes --only kubeconfig --kubeconfig ~/management --kubeconfig-secret default/demo";

struct State {
    secret: Value,
    /// Whether the next update is stored, and its HTTP status. With none, the connection drops.
    fault: Option<(bool, Option<u16>)>,
}

fn version(secret: &Value) -> String {
    secret["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// A Kubernetes API with one Secret, which holds the world's kubeconfig.
fn kubernetes_api(world: &World) -> Arc<Mutex<State>> {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": "default", "name": "demo", "resourceVersion": "1"},
        "data": {"value": base64(world.kubeconfig())},
    });
    let state = Arc::new(Mutex::new(State {
        secret,
        fault: None,
    }));
    let (cluster, shared) = (&world.cluster, Arc::clone(&state));
    let tls = tls_config(
        &cluster
            .ca
            .server(&cluster.default_names(), 400, &cluster.server_key),
    );
    let port = listen("127.0.0.1:0", move |stream| {
        let connection = ServerConnection::new(Arc::clone(&tls)).unwrap();
        let mut stream = StreamOwned::new(connection, stream);
        let request = read_request(&mut BufReader::new(&mut stream))?;
        let mut state = shared.lock().unwrap();
        let (is_stored, status) = match request.method.as_str() {
            "PUT" if version(&serde_json::from_slice(&request.body)?) != version(&state.secret) => {
                (false, Some(409))
            }
            "PUT" => state.fault.take().unwrap_or((true, Some(200))),
            _ => (false, Some(200)),
        };
        if is_stored {
            let next = version(&state.secret) + "1";
            state.secret = serde_json::from_slice(&request.body)?;
            state.secret["metadata"]["resourceVersion"] = next.into();
        }
        let body = match status {
            None => return Ok(()),
            Some(200) => state.secret.to_string(),
            Some(code) => json!({"kind": "Status", "status": "Failure", "code": code}).to_string(),
        };
        let (status, length) = (status.unwrap(), body.len());
        write!(
            stream,
            "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
        )?;
        stream.flush()
    });
    let server = format!("https://127.0.0.1:{port}\n    tls-server-name: kubernetes");
    write(
        world.path("management"),
        world
            .kubeconfig()
            .replace("https://api.demo.k8s.local", &server),
    );
    state
}

#[test]
fn an_update_whose_reply_is_lost_is_unknown_and_undo_restores_it() {
    let world = World::broken("");
    let api = kubernetes_api(&world);
    let data = || api.lock().unwrap().secret["data"].clone();
    let original = data();
    for (is_stored, status) in [
        (true, None),
        (true, Some(500)),
        (true, Some(503)),
        (true, Some(504)),
        (false, None),
    ] {
        api.lock().unwrap().fault = Some((is_stored, status));
        world
            .json(FIX)
            .steps(&["edit-kubeconfig failed"])
            .exits(1)
            .says(MAY_HAVE_HAPPENED);
        assert_eq!(data() != original, is_stored);
        let status = if is_stored { "done" } else { "skipped" };
        world
            .json("undo --yes")
            .steps(&[&format!("edit-kubeconfig {status}")])
            .exits(0);
        assert_eq!(data(), original);
    }

    api.lock().unwrap().fault = Some((false, Some(403)));
    world
        .json(FIX)
        .steps(&["edit-kubeconfig failed"])
        .never_says(MAY_HAVE_HAPPENED);
    world.kopsan("undo --yes").says("Nothing to undo");
}

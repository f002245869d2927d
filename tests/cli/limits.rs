//! Hostile and oversized input: exit 1, a message that names the file, and nothing written.

use crate::support::{Ran, World, write};

fn limited(world: &World, words: &str) -> Ran {
    within(1_000_000, world, words)
}

/// Runs within that much address space, where the shell can set a limit.
fn within(kilobytes: u32, world: &World, words: &str) -> Ran {
    if !cfg!(target_os = "linux") {
        return world.kopsan(words);
    }
    // glibc reserves address space for each thread's arena, which is not memory in use.
    world.set("MALLOC_ARENA_MAX", "1");
    world.run(
        "sh",
        &format!(
            "-c 'ulimit -v {kilobytes}; exec \"$0\" {words}' '{}'",
            world.binary.display()
        ),
    )
}

#[test]
fn each_kind_of_bad_input_is_refused_by_name() {
    let world = World::broken("");
    let files = world.files();
    let noise: Vec<u8> = (0..100_000_u32)
        .map(|n| (n.wrapping_mul(2_654_435_761) >> 13) as u8)
        .collect();
    let bomb: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    let merges: String = (1..500)
        .map(|n| format!("a{n}: &a{n} {{<<: *a{}}}\n", n - 1))
        .collect();
    let state = world.cluster.state(crate::support::LB).to_string();
    let cases: [(&str, &str, Vec<u8>, &str); 13] = [
        (
            "--kubeconfig",
            "cut.yaml",
            world.kubeconfig()[..263].into(),
            "not a usable kubeconfig",
        ),
        ("--kubeconfig", "noise.yaml", noise.clone(), "binary"),
        (
            "--kubeconfig",
            "flow.yaml",
            "[".repeat(1_000_000).into(),
            "limit of 128",
        ),
        (
            "--kubeconfig",
            "block.yaml",
            "- ".repeat(129).into(),
            "limit of 128",
        ),
        (
            "--kubeconfig",
            "bomb.yaml",
            format!("a0: &a0 x\n{bomb}").into(),
            "aliases expand",
        ),
        (
            "--kubeconfig",
            "merges.yaml",
            format!("a0: &a0 {{}}\n{merges}").into(),
            "limit of 128",
        ),
        (
            "--kubeconfig",
            "loop.yaml",
            b"a: &a [*a]".into(),
            "alias to itself",
        ),
        (
            "--terraform",
            "cut.tfstate",
            state[..state.len() / 2].into(),
            "cut short",
        ),
        ("--terraform", "noise.tfstate", noise.clone(), "binary"),
        (
            "--terraform",
            "deep.tfstate",
            format!("{{\"x\": {}", "[".repeat(1_000_000)).into(),
            "limit of 128",
        ),
        (
            "--terraform",
            "cut.tf",
            b"resource \"aws_elb\" \"api\" {\n  tags = {".into(),
            "line",
        ),
        (
            "--terraform",
            "deep.tf",
            format!("x = {}", "[".repeat(1_000_000)).into(),
            "line 1",
        ),
        ("--ca-cert", "noise.crt", noise, "binary"),
    ];
    for (flag, name, bytes, cause) in cases {
        write(world.path("work/bad").join(name), bytes);
        limited(&world, &format!("fix --yes {flag} bad/{name}"))
            .exits(1)
            .says(&format!("bad/{name}: "))
            .says(cause);
    }
    assert_eq!(world.files(), files);
}

#[cfg(unix)]
#[test]
fn twenty_gigabytes_are_refused_unread() {
    let world = World::broken("");
    let files = world.files();
    // Sparse, so it takes no room.
    std::fs::File::create(world.path("work/huge"))
        .unwrap()
        .set_len(20 << 30)
        .unwrap();
    for (flag, limit) in [
        ("--kubeconfig", "256 MiB"),
        ("--terraform", "1 GiB"),
        ("--ca-cert", "16 MiB"),
        ("--plan", "16 MiB"),
    ] {
        limited(&world, &format!("fix --yes {flag} huge"))
            .exits(1)
            .says(&format!("huge: larger than the {limit} limit"));
    }
    if cfg!(target_os = "linux") {
        limited(&world, "fix --yes --kubeconfig - </dev/zero")
            .exits(1)
            .says("stdin: larger than the 256 MiB limit");
        limited(&world, "fix --yes --terraform - <huge")
            .exits(1)
            .says("stdin: larger than the 1 GiB limit");
        limited(&world, "fix --yes --terraform - </dev/zero")
            .exits(1)
            .says("stdin: has NUL bytes");
    }
    assert_eq!(world.files(), files);
}

#[test]
fn a_configuration_of_many_small_parts_is_read_or_refused_within_half_a_gigabyte() {
    let world = World::new("");
    let size = 14 << 20;
    for (name, start, part, end) in [
        ("numbers.tf", "locals { a = [", "1,", "]}"),
        ("strings.tf", "locals { a = [", "\"10.0.0.1/32\",\n", "]}"),
        ("objects.tf", "locals { a = [", "{a=1},", "]}"),
        ("lists.tf", "locals { a = [", "[[\"a\"]],", "]}"),
        ("call.tf", "locals { a = toset([", "1,", "])}"),
        ("labels.tf", "", "a b c d e f{}\n", ""),
        ("objects.tf.json", "{\"locals\": [", "{\"a\":1},", "{}]}"),
    ] {
        let path = world.path("work").join(name);
        write(
            &path,
            [start, &part.repeat(size / part.len()), end].concat(),
        );
        let ran = within(500_000, &world, "check --offline -o json").exits(0);
        assert_eq!(ran.cluster()["endpoint"], crate::support::LB, "{name}");
        let is_refused = ran
            .stdout
            .contains(&format!("{name}: larger than the limit"));
        assert_eq!(
            is_refused,
            !matches!(name, "strings.tf" | "call.tf"),
            "{ran}"
        );
        std::fs::remove_file(path).unwrap();
    }
}

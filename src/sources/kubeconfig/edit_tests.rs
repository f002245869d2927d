//! Seeded property tests of the editor. serde-saphyr, which knows nothing of splices, is the judge.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::super::Document;
use crate::model::{EntryChange, Fields, Origin};
use crate::support::digest::Digest;

/// Ways to write a kubeconfig whose entry `a` is edited and whose entry `b` must not change.
/// `@PAIRS` is a block mapping's lines, and `@FLOW` a flow mapping's inside.
const LAYOUTS: [&str; 12] = [
    "clusters:\n- cluster:\n@PAIRS\n  name: a\n- cluster: {server: b}\n  name: b\n",
    "# é\nclusters:\n  - name: b\n    cluster: {server: b}\n  - name: a  # mine\n    cluster:\n@DEEPER",
    "clusters:\n- {name: a, cluster: {@FLOW}}\n- {name: b, cluster: {server: b}}\n",
    "clusters:\n- name: a\n  cluster: &base\n@PAIRS\n- name: b\n  cluster: *base\n",
    "clusters:\n- name: a\n  cluster: &base\n@PAIRS\n- name: b\n  cluster:\n    <<: *base\n    server: b\n",
    "clusters:\n- name: b\n  cluster: &base\n@PAIRS\n- name: a\n  cluster: *base\n",
    "clusters:\n- name: b\n  cluster: &base\n@PAIRS\n- name: a\n  cluster:\n    <<: *base\n",
    "clusters:\n- &whole\n  name: b\n  cluster:\n@PAIRS\n- <<: *whole\n  name: a\n",
    "clusters:\n- name: a\n  cluster:\n@PAIRS\n    extensions:\n    - name: x\n      extension: {k: [1, 2]}\n\nusers: []\n",
    "---\nclusters:\n- name: a\n  cluster:\n@PAIRS\n...\n---\nclusters: [broken\n",
    "x: &base {@FLOW}\ny: &outer {<<: *base}\nclusters:\n- {name: a, cluster: *base}\n- {name: b, cluster: *outer}\n",
    "clusters:\n- name: a\n  cluster:\n    server: &url https://shared\n@REST\n- name: b\n  cluster:\n    server: *url\n",
];

fn fields() -> impl Strategy<Value = Fields> {
    let server = prop::sample::select(vec![
        "https://a.example",
        "https://[::1]:6443/p",
        "https://b.example:8443/it's",
    ]);
    let name = prop::sample::select(vec!["", "kubernetes", "no", "100.64.0.1", "1234"]);
    let data = prop::sample::select(vec!["", "QUJD", "QUJDRA=="]);
    (server, name, any::<bool>(), data).prop_map(|(server, name, insecure, data)| Fields {
        server: server.into(),
        tls_server_name: name.into(),
        insecure_skip_tls_verify: insecure,
        certificate_authority_data: data.into(),
        certificate_authority: String::new(),
    })
}

/// The pairs of an entry, each in a style of its own.
fn pairs(fields: &Fields, styles: &[usize], flow: bool) -> Vec<String> {
    let texts = [
        (
            "certificate-authority-data",
            &fields.certificate_authority_data,
        ),
        ("server", &fields.server),
        ("tls-server-name", &fields.tls_server_name),
    ];
    let pair = |((key, text), style): ((&str, &String), &usize)| {
        let is_plain = text.starts_with(['h', 'k', 'Q']) && !text.contains('[');
        Some(match (style, text.is_empty()) {
            (0, true) if !flow => format!("{key}:"),
            (1, true) => format!("{key}: null"),
            (2, true) => format!("{key}: ''"),
            (_, true) => return None,
            (0, _) if is_plain => format!("{key}: {text}"),
            (1, _) => format!("{key}: '{}'", text.replace('\'', "''")),
            (2, _) if !flow => format!("{key}: >-\n  {text}"),
            (3, _) if !flow => format!("{key}:\n  \"{text}\"  # why"),
            (4, _) => format!("{key}: !!str \"{text}\""),
            _ => format!("\"{key}\": \"{text}\""),
        })
    };
    let mut pairs: Vec<_> = texts.into_iter().zip(styles).filter_map(pair).collect();
    if fields.insecure_skip_tls_verify {
        pairs.insert(
            styles[3] % (pairs.len() + 1),
            "insecure-skip-tls-verify: true".into(),
        );
    }
    pairs
}

fn text(layout: usize, fields: &Fields, styles: &[usize]) -> String {
    let block = |indent: &str, skip_server: bool| {
        let kept = pairs(fields, styles, false)
            .into_iter()
            .filter(|pair| !(skip_server && pair.trim_start_matches('"').starts_with("server")));
        kept.map(|pair| format!("{indent}{}", pair.replace('\n', &format!("\n{indent}"))))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let as_json = json!({"clusters": [{"name": "a", "cluster": fields}, {"name": "b", "cluster": {"server": "b"}}]});
    match LAYOUTS.get(layout) {
        Some(layout) => layout
            .replace("@PAIRS", &block("    ", false))
            .replace("@DEEPER", &block("      ", false))
            .replace("@REST", &block("    ", true))
            .replace("@FLOW", &pairs(fields, styles, true).join(", ")),
        None if layout == LAYOUTS.len() => as_json.to_string(),
        None => format!("{as_json:#}"),
    }
}

/// The first document's meaning, in which an unset value is an absent key.
fn meaning(text: &str) -> Value {
    let options = serde_saphyr::options! { strict_booleans: true };
    let mut value: Value =
        serde_saphyr::from_str_with_options(text.split("...").next().unwrap(), options).unwrap();
    for entry in value["clusters"].as_array_mut().unwrap() {
        entry["cluster"]
            .as_object_mut()
            .unwrap()
            .retain(|_, value| ![json!(null), json!(""), json!(false)].contains(value));
    }
    value
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(2990), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_edit_changes_only_the_intended_values_and_can_be_undone(
        layout in 0..LAYOUTS.len() + 2,
        old in fields(),
        after in fields(),
        styles in prop::collection::vec(0..6_usize, 4),
        crlf in any::<bool>(),
    ) {
        let original = text(layout, &old, &styles).replace('\n', if crlf { "\r\n" } else { "\n" });
        let document = Document::from_bytes(Origin::Stdin, original.clone().into()).unwrap();
        let change = EntryChange { entry: "a".into(), before: document.fields("a").unwrap(), after: after.clone() };
        let edited = document.edit(&[change]).map_err(|error| TestCaseError::fail(format!("{error}\n{original}")))?;
        let new = &edited.document.text;

        let mut expected = meaning(&original);
        let entry = expected["clusters"].as_array_mut().unwrap().iter_mut().find(|entry| entry["name"] == "a").unwrap();
        entry["cluster"].as_object_mut().unwrap().extend(json!(after).as_object().unwrap().clone());
        prop_assert_eq!(meaning(new), meaning(&expected.to_string()), "{}\n=>\n{}", original, new);
        prop_assert!(!crlf || !new.replace("\r\n", "").contains('\n'), "a bare line feed in {:?}", new);
        prop_assert_eq!(new.matches('#').count(), original.matches('#').count(), "a comment is lost in {}", new);
        prop_assert!(layout < LAYOUTS.len() || serde_json::from_str::<Value>(new).is_ok(), "no longer JSON: {}", new);
        prop_assert_eq!(edited.reversal.restore(new, &Digest::of(&original)), Some(original));
    }
}

#[test]
fn only_the_bytes_of_the_changed_value_change() {
    for written in [
        "OLD",
        "'OLD'",
        "\"OLD\"",
        "!!str OLD",
        "&anchor OLD",
        "\n      OLD",
        ">-\n      OLD",
        "|- # keep\n      OLD",
        "OLD   # here",
    ] {
        let with = |url| {
            format!(
                "clusters:\n- name: a\n  cluster:\n    server: {}\nkind: Config",
                written.replace("OLD", url)
            )
        };
        let document = Document::from_bytes(Origin::Stdin, with("https://old").into()).unwrap();
        let before = document.fields("a").unwrap();
        let after = Fields {
            server: "https://new:8443".into(),
            ..before.clone()
        };
        let edited = document
            .edit(&[EntryChange {
                entry: "a".into(),
                before,
                after,
            }])
            .unwrap();
        assert_eq!(edited.document.text, with("https://new:8443"));
    }
}

#[test]
fn a_block_scalar_that_ends_in_a_line_break_is_replaced_whole() {
    let text = "clusters:\n- name: a\n  cluster:\n    server: |\n      https://old\nkind: Config\n";
    let document = Document::from_bytes(Origin::Stdin, text.into()).unwrap();
    let after = Fields {
        server: "https://new".into(),
        ..Fields::default()
    };
    let edited = document
        .edit(&[EntryChange {
            entry: "a".into(),
            before: document.fields("a").unwrap(),
            after,
        }])
        .unwrap();
    assert_eq!(
        edited.document.text,
        text.replace("|\n      https://old", "https://new")
    );
}

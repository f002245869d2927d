//! The rows of `fixtures/prepare`: scenarios that spell out their groups, for both of kops's renders.

use std::path::Path;

use super::group::Group;
use crate::support::model::Files;
use crate::support::scenario::KopsRun;
use crate::support::{Cluster, Scenario, read, repository, write};

pub const NAME: &str = "api.elb.example";
/// Those of each network interface. Sorted as text, the IPv4 ones come in another order.
pub const ADDRESSES: [(&str, &str); 3] = [
    ("172.20.0.57", "2001:db8:0:1::a"),
    ("172.20.64.200", "fd00:0:0:3::c"),
    ("172.20.128.9", "2001:db8:0:2::b"),
];

/// What kops could see of the load balancer when it ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    Nothing,
    All,
    /// As where kops makes the VPC.
    NameOnly,
    /// An earlier one, with a zone less.
    Old,
}

/// With the scenario's word for each.
const SEEN: [(Seen, &str); 4] = [
    (Seen::Nothing, "absent"),
    (Seen::All, "lb"),
    (Seen::NameOnly, "name-only"),
    (Seen::Old, "old-lb"),
];

impl Scenario {
    pub fn row(name: &str) -> Self {
        let path = repository(&format!("fixtures/prepare/rows/{name}.yaml"));
        Self {
            zones: ADDRESSES.len(),
            ..serde_saphyr::from_str::<Self>(&read(path)).unwrap().whole()
        }
    }

    pub fn rows() -> Vec<String> {
        let entries = std::fs::read_dir(repository("fixtures/prepare/rows")).unwrap();
        let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
        let mut names: Vec<_> = entries.map(|e| name(&e.unwrap().path())).collect();
        names.sort();
        names
    }

    pub fn changed(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn group(&mut self, name: &str) -> &mut Group {
        let mut groups = self.groups.iter_mut();
        groups.find(|group| group.name == name).unwrap()
    }

    /// `kubernetes.tf` and `data/`, as kops renders them when it has `seen` that much.
    pub fn files(&self, seen: Seen) -> Files {
        let (_, word) = SEEN.into_iter().find(|one| one.0 == seen).unwrap();
        let run = KopsRun {
            load_balancer: word,
            ..self.as_rendered()
        };
        Cluster::new(self.clone(), 443).render(&run)
    }

    pub fn write(&self, folder: impl AsRef<Path>, seen: Seen) {
        for (name, text) in self.files(seen) {
            write(folder.as_ref().join(name), text);
        }
    }
}

impl Cluster {
    pub(super) fn as_seen(&self, group: &Group, run: &KopsRun<'_>) -> Group {
        let (seen, _) = SEEN
            .into_iter()
            .find(|one| one.1 == run.load_balancer)
            .unwrap();
        let side = |text| {
            lines(text, seen, group)
                .replace("@CLUSTER@", self.name())
                .replace("@GROUP@", &group.name)
        };
        Group {
            boot: side(&group.boot),
            config: side(&group.config),
            ..group.clone()
        }
    }
}

/// One side of a row's text.
fn lines(text: &str, seen: Seen, group: &Group) -> String {
    let has = |line: &str, (ipv4, ipv6): (&str, &str)| line.contains(ipv4) || line.contains(ipv6);
    let mut result = String::new();
    for line in text.split_inclusive('\n') {
        let is_first = seen == Seen::Nothing || (seen == Seen::NameOnly && !group.serves_api());
        let is_left_out = match seen {
            Seen::NameOnly => {
                line.contains("APIServerIPs") || ADDRESSES.iter().any(|one| has(line, *one))
            }
            Seen::Old => has(line, ADDRESSES[2]),
            Seen::Nothing | Seen::All => false,
        };
        result += match (line.strip_prefix('<'), line.strip_prefix('>')) {
            (Some(first), _) if is_first => first,
            (_, Some(second)) if !is_first && !is_left_out => second,
            (None, None) => line,
            _ => "",
        };
    }
    if seen == Seen::Old {
        result = result
            .replace(NAME, "old.elb.example")
            .replace(".57", ".58");
    }
    result
}

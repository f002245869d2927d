x: &b {server: 'https://é', insecure-skip-tls-verify: yes}
clusters:
- name: a
  cluster: &c
    <<: [*b]
    ? tls-server-name
    : >-
      n
    certificate-authority: !!str "ca\n" # c
- {name: b, cluster: *c}
-   cluster:
      server: &s |
        s
      insecure-skip-tls-verify:
    name: *s

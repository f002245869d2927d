# Prometheus rules for `kopsan check --output prometheus`, written to node_exporter's textfile
# folder every few minutes. docs/guides/ci-and-monitoring.md sets that up.
groups:
  - name: kopsan
    rules:
      - alert: KopsanFoundError
        expr: kopsan_finding{severity="error"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} has {{ $labels.id }}. Run: kopsan check {{ $labels.cluster }}"
      - alert: KopsanCouldNotTell
        expr: kopsan_check_success == 0 or absent(kopsan_check_success)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "kopsan could not read its sources for {{ or $labels.cluster $labels.account $labels.profile \"a run\" }}, so a fault would go unseen."
      # The guide's cron line writes this metric, also where kopsan cannot start or log in.
      - alert: KopsanRunFailed
        expr: kopsan_exit_code != 0 != 2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "kopsan's run {{ $labels.run }} has exited with {{ $value }}, so its clusters may go unseen."
      # A server that does not answer is a finding, which the first rule covers.
      - alert: KopsanSourceNotRead
        expr: kopsan_source_read{source!="server"} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "kopsan could not read the source {{ $labels.source }}, so faults and whole clusters may go unseen."
      # An admin's certificate lasts 18 hours by default, so the role "client" is left out.
      - alert: KopsanCertificateExpires
        expr: kopsan_certificate_expiry_timestamp_seconds{role!="client"} - time() < 21 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} certificate of {{ $labels.cluster }} ends within three weeks."
      # From kops 1.19 a node's certificates end 455 to 485 days after it has started.
      - alert: KopsanNodeCertificatesExpire
        expr: time() - kopsan_oldest_node_timestamp_seconds > 425 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A node of {{ $labels.cluster }} (role {{ $labels.role }}) may lose its certificates within a month. Replace it."
      # From the apply that makes the NLB until the workers are replaced, an old worker cannot follow
      # a new control plane node. Raise `for` if your workers' rolling update takes longer.
      - alert: KopsanMigrationStopped
        expr: max without (phase) (kopsan_migration_phase{phase=~"nlb-serves|roll-workers"}) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "The migration of {{ $labels.cluster }} has stopped where that is not safe. Run: kopsan migrate {{ $labels.cluster }}"
      # The exporter goes on serving a file that nothing writes any more.
      - alert: KopsanStoppedRunning
        expr: time() - node_textfile_mtime_seconds{file=~".*kopsan.prom"} > 3600
        labels: {severity: warning}
        annotations:
          summary: "kopsan has not written {{ $labels.file }} for an hour."

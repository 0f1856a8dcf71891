# Prometheus alert rules for muster. Scrape with --metrics under the job "muster": every member that may be the
# broker, and without hosts an agent or two. A drained host raises no alarm.
groups:
  - name: muster
    rules:
      # Without this one, a dead exporter would silence all the others.
      - alert: MusterUnobserved
        expr: absent(up{job="muster"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No muster member can be scraped.

      - alert: MusterMemberDown
        expr: min by (member) (muster_member_up) == 0 unless on (member) muster_host_drained == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.member }} is down or has stalled.'

      - alert: MusterCrashLoop
        expr: max by (member) (increase(muster_member_restarts_total[10m])) > 3 unless on (member) muster_host_drained == 1
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.member }} keeps restarting.'

      # On a host that is down every service is, and MusterMemberDown has said so.
      - alert: MusterServiceDown
        expr: >
          min by (member, service) (muster_service_passing) == 0
          unless on (member) (muster_host_drained == 1 or muster_member_up == 0)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.service }} does not pass its check on {{ $labels.member }}.'

      - alert: MusterServiceWarning
        expr: max by (member, service) (muster_service_warning) == 1 unless on (member) muster_host_drained == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The check of {{ $labels.service }} gives a warning on {{ $labels.member }}.'

      - alert: MusterServiceCrashLoop
        expr: >
          max by (member, service) (increase(muster_service_restarts_total[10m])) > 3
          unless on (member) muster_host_drained == 1
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.service }} keeps restarting on {{ $labels.member }}.'

      # Whatever muster status finds wrong, also where no other rule does.
      - alert: MusterNotWell
        expr: max(muster_status{status=~"warning|critical"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Not all is well. Run muster status.

      - alert: MusterSplit
        expr: max(muster_members{state="alive"}) != min(muster_members{state="alive"}) or sum(muster_leader) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The members disagree on who is alive. Run muster doctor.

      - alert: MusterIsolated
        expr: muster_isolated == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A member may see only a part of the cluster. Run muster doctor on its host.

      # Leave this one out if the cluster has agents alone.
      - alert: MusterNoBroker
        expr: min(muster_broker_available) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: There is no broker, so nothing can be published or probed.

      # A topic whose subscribers all leave cleanly has no series, unless one of its attributes is set.
      - alert: MusterTopicIdle
        expr: min by (topic) (muster_topic_live) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Nobody is listening on {{ $labels.topic }}.'

      - alert: MusterSubscriberStuck
        expr: muster_topic_cut_off_subscribers > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'A subscriber of {{ $labels.topic }} is cut off, and gets no messages.'

      - alert: MusterSubscriberInTrouble
        expr: muster_topic_troubled_subscribers > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'A subscriber of {{ $labels.topic }} is not taking what it is sent.'

      - alert: MusterSubscriberCutOff
        expr: increase(muster_subscribers_cut_off_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A subscriber fell too far behind, and has missed messages.

      - alert: MusterSubscriberLoss
        expr: >
          muster_subscriber_loss_ratio > 0.1
          unless on (subscriber) label_replace(muster_host_drained == 1, "subscriber", "$1", "member", "(.*)")
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.subscriber }} loses {{ $value | humanizePercentage }} of the packets of {{ $labels.topic }}.'

      - alert: MusterWrongKey
        expr: rate(muster_dropped_packets_total{reason=~"wrong_key|wrong_version"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Somebody in the cluster has another key or wire version. Run muster doctor.

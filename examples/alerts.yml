# Prometheus alert rules for muster. Scrape every broker, and an agent or two, with --metrics under the job "muster".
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
        expr: min by (member) (muster_member_up) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.member }} has stalled or failed.'

      - alert: MusterCrashLoop
        expr: max by (member) (increase(muster_member_restarts_total[10m])) > 3
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.member }} keeps restarting.'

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
        expr: muster_subscriber_loss_ratio > 0.1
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

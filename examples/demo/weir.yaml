# A site that needs no account and no GPU: every target is a set of slots on this host.
listen: 127.0.0.1:7600
state_dir: state
policy: policy.yaml
currency: USD
targets:
  core:
    adapter: local
    kind: private
    country: DE
    jurisdictions: [DE]
    gpus: "H100:8"
    price: 0.13
    loaded_price: 3.41
  eu-cloud:                   # a French operator, certified to host health data
    adapter: local
    kind: cloud
    country: FR
    jurisdictions: [FR]
    certifications: [HDS]
    rtt: {berlin: 19ms}
    fabric: infiniband
    gpus: "H100:8"
    nodes: 4
    price: 2.90
    start_delay: 2s
  us-cloud-fra:               # cheaper, and in Frankfurt, but its operator answers to US law
    adapter: local
    kind: cloud
    country: DE
    jurisdictions: [US]
    certifications: [HDS]
    rtt: {berlin: 9ms}
    gpus: "H100:8"
    nodes: 4
    price: 2.20
    egress: 0.09
    start_delay: 2s

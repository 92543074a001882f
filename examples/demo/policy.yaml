version: 1
default_class: restricted
classes:                      # least to most sensitive
  - {name: public, allow: any}
  - {name: personal, allow: {countries: [EEA]}}
  - {name: sovereign, allow: {countries: [EU], jurisdictions: [EU]}}
  - {name: restricted, allow: {kind: private}}
datasets:
  ct-scans: {class: restricted, size: 14TB, at: {core: data/ct-scans}}
  ct-deid: {class: sovereign, size: 40GB, at: {core: data/ct-deid}}
rules:
  - id: health-hosting
    when: {class: [sovereign], target_kind: cloud}
    require: {certifications: [HDS]}
    because: Health data needs a certified host
tiers:
  urgent: {start_within: 5s}  # minutes, on a real site
  standard: {start_within: 2h}
  economy: {start_within: 12h}
default_tier: standard
max_price: 8                  # per GPU-hour
tests:
  - name: Frankfurt under a US operator is refused
    job: {class: sovereign}
    expect: {allow: [core, eu-cloud], deny: [us-cloud-fra]}
  - name: Patient scans stay home whatever the job claims
    job: {class: public, inputs: [ct-scans]}
    expect: {class: restricted, allow: [core], deny: [eu-cloud, us-cloud-fra]}

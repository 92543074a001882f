# GDPR, with the CLOUD Act in mind. A starting point for your own counsel, not legal advice.
# Personal data stays in the EEA. Its special categories also stay away from operators that a state
# outside the EEA can compel, as the CLOUD Act lets the US do wherever the disks stand.
version: 1
default_class: special-category
classes:
  - {name: public, allow: any}
  - {name: personal, allow: {countries: [EEA]}}
  - {name: special-category, allow: {countries: [EEA], jurisdictions: [EEA]}}
rules:
  - id: processor-agreement
    when: {class: [personal, special-category], target_kind: cloud}
    require: {certifications: [DPA]}
    because: A processor needs a signed data processing agreement
tiers:
  urgent: {start_within: 15m}
  standard: {start_within: 2h}
default_tier: standard
tests:
  - name: Personal data may use Frankfurt but not London
    job: {class: personal}
    expect: {allow: [core-de, us-cloud-frankfurt, icelandic-cloud], deny: [us-cloud-london, core-us]}
  - name: Health data avoids US operators, even in Frankfurt
    job: {class: special-category}
    expect: {allow: [core-de, french-cloud, icelandic-cloud], deny: [us-cloud-frankfurt]}
  - name: Unlabelled work is treated as the most sensitive
    job: {}
    expect: {class: special-category, deny: [us-cloud-frankfurt, us-cloud-plain]}

# ITAR. A starting point for your own counsel, not legal advice.
# Technical data stays on US soil, under US law alone, with operators staffed by US persons.
# weir places jobs; who may log in and read the data is for your accounts and file modes.
version: 1
default_class: itar
classes:
  - {name: uncontrolled, allow: any}
  - name: itar
    allow: {countries: [US], jurisdictions: [US], certifications: [US-persons-only]}
teams:
  propulsion: {members: ["group:propulsion"], min_class: itar}
  website: {members: ["group:website"]}
tiers:
  standard: {start_within: 4h}
default_tier: standard
tests:
  - name: Technical data needs US soil and US persons
    job: {class: itar}
    expect:
      allow: [core-us, us-government-cloud]
      deny: [us-cloud-plain, us-cloud-frankfurt, core-de]
  - name: The propulsion team cannot label its way out
    job: {class: uncontrolled, team: propulsion}
    expect: {class: itar, deny: [us-cloud-plain]}
  - name: Other teams can
    job: {class: uncontrolled, team: website}
    expect: {allow: [us-cloud-plain, french-cloud]}

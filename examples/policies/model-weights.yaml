# Model weights that never leave the core, while everything around them may burst.
version: 1
default_class: internal
classes:
  - {name: internal, allow: any}
  - {name: weights, allow: {kind: private}}
datasets:
  flagship: {class: weights, size: 810GB, at: {core-de: /models/flagship}}
tiers:
  standard: {start_within: 2h}
default_tier: standard
tests:
  - name: Ordinary work may burst
    job: {}
    expect: {allow: [core-de, french-cloud, us-cloud-plain]}
  - name: A job that reads the weights stays home
    job: {inputs: [flagship]}
    expect: {class: weights, allow: [core-de], deny: [french-cloud, us-government-cloud]}
  - name: So does one whose workdir would carry them along
    job: {workdir: /models}
    expect: {class: weights, deny: [french-cloud, us-cloud-plain]}

# HIPAA. A starting point for your own counsel, not legal advice.
# List BAA among a target's certifications once its business associate agreement is signed.
version: 1
default_class: phi
classes:
  - {name: de-identified, allow: any}
  - {name: phi, allow: {countries: [US]}}
datasets:
  admissions: {class: phi}
rules:
  - id: business-associate
    when: {class: [phi], target_kind: cloud}
    require: {certifications: [BAA]}
    because: A cloud that handles PHI needs a signed BAA
tiers:
  urgent: {start_within: 15m}
  standard: {start_within: 2h}
default_tier: standard
tests:
  - name: PHI needs a BAA in the cloud, and none at home
    job: {class: phi}
    expect: {allow: [core-us, us-cloud-with-baa], deny: [us-cloud-plain, french-cloud]}
  - name: A label does not de-identify a dataset
    job: {class: de-identified, inputs: [admissions]}
    expect: {class: phi, deny: [us-cloud-plain]}
  - name: De-identified data may take the cheapest cloud
    job: {class: de-identified}
    expect: {allow: [us-cloud-plain]}

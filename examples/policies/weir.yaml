# The targets that the example policies are tested against: weir policy test gdpr.yaml
# Certifications are the site's own statements. These are made up for the examples.
policy: gdpr.yaml
targets:
  core-de:
    {adapter: local, gpus: "H100:8", country: DE}
  core-us:
    {adapter: local, gpus: "H100:8", country: US, certifications: [US-persons-only]}
  french-cloud:
    {adapter: local, kind: cloud, gpus: "H100:8", price: 2.90, country: FR, jurisdictions: [FR],
     certifications: [DPA]}
  icelandic-cloud:
    {adapter: local, kind: cloud, gpus: "H100:8", price: 2.20, country: IS, jurisdictions: [FI],
     certifications: [DPA]}
  us-cloud-frankfurt:
    {adapter: local, kind: cloud, gpus: "H100:8", price: 2.50, country: DE, jurisdictions: [US],
     certifications: [DPA]}
  us-cloud-london:
    {adapter: local, kind: cloud, gpus: "H100:8", price: 2.50, country: GB, jurisdictions: [US]}
  us-cloud-with-baa:
    {adapter: local, kind: cloud, gpus: "H100:8", price: 2.40, country: US, jurisdictions: [US],
     certifications: [BAA]}
  us-cloud-plain:
    {adapter: local, kind: cloud, gpus: "H100:8", price: 1.90, country: US, jurisdictions: [US]}
  us-government-cloud:
    {adapter: local, kind: cloud, gpus: "H100:8", price: 3.50, country: US, jurisdictions: [US],
     certifications: [US-persons-only, FedRAMP-High]}

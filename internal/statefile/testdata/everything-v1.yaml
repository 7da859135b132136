version: 1
roles:
  - name: admin
  - name: analyst
    inherits: [staff]
    excludes: [auditor]
    clearance: secret
  - name: auditor
  - name: staff
users:
  - name: "007"
    roles: [analyst, auditor]
    default_roles: [analyst]
    clearance: confidential
  - name: admin
    roles: [admin]
  - name: ann
  - name: exchange
    relays: [zoë]
  - name: zoë
streams:
  - name: t-changes
    owner: exchange
    seal: record
    format: avro
    schema:
      files:
        - name: change.avsc
          text: |
            {"type": "record", "name": "Change",
             "fields": [{"name": "op", "type": "string"}]}
    key_schema:
      files:
        - name: key.avsc
          text: '"long"'
    envelope: debezium
  - name: t-legacy
    owner: exchange
    seal: none
    observe: true
    format: xml
    key_format: json
    xml_lists: [item]
  - name: t-quotes
    owner: exchange
    seal: record
    signatures: required
    on_invalid: skip
    compacted: true
    label: confidential
    subject: trader
    seal_keys: true
    partitions: 2
    config:
      min.compaction.lag.ms: "3600000"
    description: 'Prices: "live", #1'
    tags: [market, region=eu]
    lifetime: "2099-01-01T00:00:00Z"
views:
  - name: t-dear
    on: t-quotes
    owner: exchange
    where: price > 100
    match: [symbol=A*]
    select: symbol, price
    matches_only: true
    description: The dear ones
  - name: t-hot-*
    on: t-leg*
    owner: exchange
    regex: hot
    xpath: //m:item
    namespaces:
      m: urn:market
grants:
  - rights: [audit]
    object: cluster:kafka
    holder: role:auditor
  - rights: [use]
    object: group:analysts.*
    holder: role:analyst
    expires: 2099-01-01T00:00:00Z
    hours: mon,tue,wed,thu,fri 09:00-17:00 Europe/Berlin
  - rights: [read]
    object: stream:t-quotes
    holder: user:007
    passed_by: ann
  - rights: [read]
    object: stream:t-quotes
    holder: user:ann
    passable: true
    passed_by: zoë
  - rights: [insert, read]
    object: stream:t-quotes
    holder: user:zoë
    passable: true
  - rights: [read]
    object: view:t-dear
    holder: role:staff
  - rights: [create]
    object: view:t-hot-*
    holder: user:exchange

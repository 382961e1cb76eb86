format: 1
project: example
protect:
- /listener/
roles:
  lead-architect:
  - name: architect
    key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJ5UM9iXfOh+3c+wZ6q8uePECCsth72I2bFmOxr+qCEu
  co-founder:
  - name: founder
    key: ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBEduBTs/cwoq01kxe/xITfr7edvTmeOZtOuc0m3KJsQLwfhnSamqwmhZRe0vsh0eYG43KrdcchXUlZTf0vUGsJM=

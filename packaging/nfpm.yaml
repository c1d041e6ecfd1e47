name: knotrust
arch: ${GOARCH}
version: ${VERSION}
section: devel
maintainer: The knotrust maintainers
description: |
  Least privilege for AI agents
  Judges each tool call against Cedar policies, and records the answer in a
  hash-chained log.
suggests: [cvc5]
umask: 0o022
scripts:
  postinstall: apparmor/postinst
  postremove: apparmor/postrm
contents:
  - {src: knotrust, dst: /usr/bin/knotrust}
  - {src: apparmor/knotrust, dst: /etc/apparmor.d/knotrust, type: config}
  - {src: README.md, dst: /usr/share/doc/knotrust/README.md}
  - {src: knotrust.toml.example, dst: /usr/share/doc/knotrust/knotrust.toml.example}
  - {src: docs/, dst: /usr/share/doc/knotrust/docs/}
  - {src: completion/knotrust.bash, dst: /usr/share/bash-completion/completions/knotrust}
  - {src: completion/knotrust.zsh, dst: /usr/share/zsh/vendor-completions/_knotrust}
  - {src: completion/knotrust.fish, dst: /usr/share/fish/vendor_completions.d/knotrust.fish}

@id("nothing-is-changed-or-sent")
forbid (
  principal,
  action in [
    Action::"repo.write.files", Action::"secrets.read", Action::"remote.write", Action::"net.fetch",
    Action::"git.push", Action::"github.create_pr", Action::"github.merge_pr"
  ],
  resource
);

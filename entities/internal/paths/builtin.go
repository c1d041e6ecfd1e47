package paths

import (
	"runtime"
	"slices"

	"github.com/knotrust/knotrust/internal/model"
)

// The built-in globs. docs/labels.md describes them, and the table of hosts adds the hosts' own files.

// secretFiles are secret by their name, and so are their backups.
var secretFiles = []string{
	"**/.env", "**/.env.*", "**/.env[-_]*", "**/*.env", "**/.dev.vars", "**/.dev.vars.*", "**/.secrets",
	"**/*.tfstate{,.backup,.*.backup}", "**/*.tfvars{,.json}",
	// Private keys.
	"**/*.p12", "**/*.pfx", "**/*.jks", "**/*.keystore", "**/*.ppk", "**/*.p8", "**/*.keytab", "**/*.kdbx",
	"**/id_{rsa,dsa,ecdsa,ed25519}{,_sk}", "**/ssh_host_*_key",
	// Credentials of other programs.
	"**/.netrc", "**/_netrc", "**/.git-credentials", "**/.pgpass", "**/.pypirc", "**/{,.}htpasswd", "**/.s3cfg", "**/.dockercfg",
	"**/{,.}credentials.json", "**/client_secret*.json", "**/service{-,_,}account{,-key,_key,key}.json",
	"**/kubeconfig{,.yaml,.yml}", "**/*.kubeconfig", "**/.kube/config", "**/.vault{-,_}pass{,word}{,.txt}",
	"~/.docker/config.json", "~/.npmrc", "~/.vault-token", "~/.my.cnf", "~/.config/git/credentials",
	"~/.{cargo,gem,terraform.d}/credentials*", "~/.m2/settings.xml", "~/.gradle/gradle.properties",
	"~/.claude/.credentials.json", "~/.codex/auth.json", "~/.gemini/oauth_creds.json",
	"~/.*_history", "/proc/**/environ", "/etc/{,g}shadow{,-}", "/tmp/krb5cc_*",
}

// secretFolders are secret with all that they hold.
var secretFolders = []string{
	"**/.ssh/**", "**/.aws/**", "**/.gnupg/**", "**/.secrets/**", "~/.kube/**", "~/.azure/**",
	"~/.config/{gcloud,gh,glab-cli,op,sops,rclone}/**", "~/.password-store/**",
	"~/.local/share/keyrings/**", "~/Library/Keychains/**", "/etc/ssl/private/**",
}

// samples are only named like secrets.
var samples = []string{
	"**/.env{.,-,_,.*.}{example,sample,template,dist}", "**/{,*.}{example,sample,template}.{env,tfvars}",
	"**/.dev.vars.{example,sample,template}", "**/go.env", "**/cacert.pem", "**/.github/workflows/secrets.{yml,yaml}",
	"**/{locales,i18n,translations}/**/{credentials,secrets}.json",
}

// pemFiles are secret unless they hold only what is public.
var pemFiles = []string{"**/*.pem", "**/*.key"}

// secretLists are secret unless they are templates, or encrypted.
var secretLists = []string{"**/{,.,*.}secrets.{yaml,yml,json,toml,ini,properties}", "**/secrets.*.{yaml,yml,json,toml}"}

// secretsFolder holds secrets, unless it is a package of source code.
var secretsFolder = []string{"**/secrets/**"}

// settingsFiles are secret if they hold a credential. So are the hosts' settings.
var settingsFiles = []string{
	"**/.envrc{,.local,.private}", "**/.npmrc", "**/.yarnrc{,.yml}", "**/{,.}bunfig.toml", "**/pip.{conf,ini}", "**/.condarc",
	"**/.git/config", "**/.git/**/config{,.worktree}", "~/.gitconfig", "~/.config/git/config",
	"**/.bundle/config", "**/.cargo/config{,.toml}", "**/.terraformrc", "**/.sentryclirc", "**/nuget.config",
	"**/.docker/config.json", "**/local.settings.json", "**/{,.}mise.local.toml", "**/.flaskenv", "**/env.local",
	"**/credentials{,.yaml,.yml,.toml,.ini,.txt}", "**/secret.{yaml,yml,json,toml,txt}", "**/secrets.txt",
}

// keyFiles are secret if they turn out to be a private key.
var keyFiles = []string{
	"**/*key", "**/*key*.{json,txt}", "**/id_*", "**/*_{rsa,ecdsa,ed25519}", "**/*.{asc,priv,crt}", "**/*kubeconfig*",
	"**/*{credential,account,adminsdk}*.json", "**/*-????????????.json", "**/{sa,gcp*}.json",
}

var protectedFiles = []string{
	// CI.
	"**/.github/workflows/**", "**/.github/actions/**", "**/.gitlab-ci.yml", ".gitlab/ci/**", ".circleci/**",
	".buildkite/**", ".ci/**", "**/Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml", ".travis.yml",
	".drone.yml", ".woodpecker/**", ".woodpecker.yml", ".{gitea,forgejo}/workflows/**",
	// Git's hooks and settings.
	".husky/**", ".githooks/**", "~/.gitconfig", "~/.config/git/**",
	// Shell start-up files.
	"~/.profile", "~/.bash{rc,_profile,_login,_logout,_aliases}", "~/.z{shrc,shenv,profile,login,logout}",
	"~/.{cshrc,tcshrc,kshrc}", "~/.config/{fish,powershell}/**", "**/.envrc",
}

// gitFiles are protected even in a dependency, since git obeys them wherever it runs.
var gitFiles = []string{"**/.git/**"}

var sensitiveFiles = []string{
	// Instructions.
	"**/{CLAUDE,CLAUDE.local,AGENTS,AGENTS.override,AGENT,GEMINI}.md", "**/.{cursorrules,windsurfrules}", "**/.clinerules/**",
	"**/.github/copilot-instructions.md", "**/.github/{instructions,prompts,agents,skills,chatmodes}/**",
	// Skills, commands and rules.
	"**/.claude/{skills,commands,agents,rules,hooks,output-styles,plugins,workflows}/**", "**/.agents/{skills,plugins,rules}/**",
	"**/.codex/{skills,prompts,rules,agents,hooks}/**", "**/.gemini/{skills,commands,agents,extensions,policies,hooks,system.md}/**",
	"**/.cursor/{rules,commands,skills,agents,hooks}/**", "**/.windsurf/{rules,workflows}/**",
	// What an editor runs.
	"**/.vscode/{tasks,launch,settings}.json", "**/*.code-workspace", "**/.devcontainer/**", "**/.devcontainer.json",
	"**/.idea/{runConfigurations,workspace.xml}/**", "**/.zed/{tasks,settings}.json", "**/.{exrc,nvim.lua,dir-locals.el}",
	// What git's hooks and an install obey.
	"**/.pre-commit-config.yaml", "**/{,.}lefthook{,-local}.{yml,yaml,toml}", "**/.npmrc", "**/.yarnrc{,.yml}",
}

// dependencyCaches hold other people's code, whose fixtures are no secrets.
var dependencyCaches = []string{
	"~/go/pkg/mod/**", "~/.cargo/{registry,git}/**", "~/.rustup/toolchains/**", "/usr/{local/go,lib/go*,share/go*}/**", "~/sdk/go*/**",
	"~/.m2/repository/**", "~/.gradle/{caches,wrapper}/**", "~/.nuget/packages/**", "~/.pub-cache/{hosted,git}/**",
	"~/.bun/install/**", "~/.npm/{_cacache,_npx}/**", "~/.local/share/pnpm/**", "~/Library/pnpm/**", "~/.yarn/berry/cache/**",
	"~/.cache/{go-build,pip,uv,yarn,pnpm,deno,pypoetry,node,ms-playwright}/**",
	"~/Library/Caches/{go-build,pip,Yarn,deno,pypoetry,ms-playwright}/**",
}

var readableFolders = []string{
	// The system.
	"/{usr,opt,bin,sbin,lib,lib32,lib64,snap}/**", "/nix/store/**", "/home/linuxbrew/.linuxbrew/**",
	"/System/Library/**", "/Library/{Developer,Frameworks,Java}/**", "/Applications/**",
	"/etc/{os-release,lsb-release,debian_version,alpine-release,redhat-release,issue,hosts,hostname,resolv.conf}",
	"/etc/{localtime,timezone,shells,services,protocols,mime.types,nsswitch.conf}", "/etc/{ssl/certs,alternatives,fonts}/**",
	"/proc/{cpuinfo,meminfo,version,loadavg,uptime}",
	// Toolchains.
	"~/go/bin/**", "~/.cargo/bin/**", "~/.bun/bin/**", "~/.deno/bin/**", "~/.local/{bin,lib,include}/**",
	"~/.{nvm,pyenv,rbenv}/versions/**", "~/.{pyenv,rbenv,asdf}/shims/**", "~/.asdf/installs/**", "~/.sdkman/candidates/**",
	"~/.volta/{bin,tools}/**", "~/.gem/ruby/**", "~/.local/share/{mise/installs,mise/shims,fnm,uv/python,uv/tools,virtualenvs,gem/ruby}/**",
	"~/.virtualenvs/**", "~/{miniconda3,anaconda3,miniforge3}/{bin,lib,include,envs,pkgs}/**",
}

// systemData lies among the system's folders, and holds settings and data rather than programs.
var systemData = []string{"/usr/{src,local/src,home}/**", "/{usr/local,opt/*,home/linuxbrew/.linuxbrew}/{etc,var}/**"}

var tempFolders = []string{"/tmp", "/var/tmp"}

// userTemp returns where macOS puts $TMPDIR, which a host does not always pass on. Elsewhere those are ordinary folders.
func userTemp() []string {
	if runtime.GOOS != "darwin" {
		return nil
	}
	return []string{"/{,private/}var/folders/*/*/T/*/**"}
}

// toolchainVariables name folders that are readable.
var toolchainVariables = []string{"JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "ANDROID_HOME", "DOTNET_ROOT"}

// movedBy holds the variables that move a folder or file, with its usual place.
var movedBy = [...]struct{ variable, usual string }{
	{"XDG_CONFIG_HOME", "~/.config"}, {"XDG_DATA_HOME", "~/.local/share"}, {"XDG_CACHE_HOME", "~/.cache"},
	{"GOROOT", "/usr/local/go"}, {"GOPATH", "~/go"}, {"GOMODCACHE", "~/go/pkg/mod"},
	{"CARGO_HOME", "~/.cargo"}, {"RUSTUP_HOME", "~/.rustup"}, {"GRADLE_USER_HOME", "~/.gradle"},
	{"NVM_DIR", "~/.nvm"}, {"PYENV_ROOT", "~/.pyenv"}, {"NPM_CONFIG_USERCONFIG", "~/.npmrc"},
	{"DOCKER_CONFIG", "~/.docker"}, {"GH_CONFIG_DIR", "~/.config/gh"}, {"GNUPGHOME", "~/.gnupg"}, {"KUBECONFIG", "~/.kube/config"},
	{"AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"}, {"GOOGLE_APPLICATION_CREDENTIALS", "~/.config/gcloud/credentials.json"},
}

// BuiltIn returns the globs that give a label on every machine of this system, without their exceptions.
func BuiltIn(label model.Label) []string {
	switch label {
	case model.Secret:
		return slices.Concat(secretFiles, secretFolders, pemFiles, secretLists, secretsFolder)
	case model.Protected:
		return slices.Concat(protectedFiles, gitFiles)
	case model.Sensitive:
		return slices.Clone(sensitiveFiles)
	case model.Readable:
		return slices.Concat(readableFolders, dependencyCaches)
	case model.Scratch:
		return append(folderGlobs(tempFolders), userTemp()...)
	}
	return nil
}

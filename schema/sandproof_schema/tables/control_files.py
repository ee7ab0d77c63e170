"""Files that make a tool run a command, by their path below a project or a home. This table ages.

A folder counts with all that is in it. {a,b} spells out names, and a * may stand in the last part.
"""

from typing import NamedTuple

from sandproof_schema.tables.braces import alternatives


class Row(NamedTuple):
    # The tool's own source or docs, or a list that others maintain, such as rulesync's.
    source: str
    project: str = ""
    home: str = ""
    both: str = ""
    # These run when someone asks for it, or after a push, so a review can come first.
    on_request: str = ""


ROWS = (
    # Coding agents: hooks, plugins, skills and MCP servers
    Row("Claude Code docs: protected paths", both=".mcp.json .claude", home=".claude.json"),
    Row("Claude Code docs: where it is installed", home=".local/share/claude"),
    Row("SchemaStore catalog: Codex", both=".codex"),
    Row("Gemini CLI docs", both=".gemini .agents"),
    Row("aider: aider/main.py", both=".aider.conf.yml .aider.model.settings.yml"),
    Row("rulesync: cursor-paths.ts", both=".cursor"),
    Row("rulesync: copilot-paths.ts", ".github/{hooks,agents,skills,mcp.json}", ".copilot"),
    Row("Copilot CLI docs: settings", ".github/copilot"),
    Row("Copilot CLI: README and changelog", ".github/{extensions,lsp.json}"),
    Row("rulesync: opencode-paths.ts", "opencode.json{,c}", ".config/opencode", ".opencode"),
    Row("rulesync: cline-paths.ts", ".clinerules", "Documents/Cline", ".cline"),
    Row("rulesync: kilo-paths.ts", "kilo.json{,c}", ".config/kilo", ".kilo"),
    Row("rulesync: devin-paths.ts", ".devin", ".codeium .config/devin"),
    Row("rulesync: hermesagent-paths.ts", both=".hermes/{config.yaml,plugins}"),
    Row(
        "rulesync: src/constants",
        project=".amp .ai/mcp reasonix.toml",
        home=".config/{agents,amp,goose,muse,warp-terminal}",
        both=".augment .deepagents .factory .goose .grok .junie .kimi-code .kiro .pi .qwen "
        ".reasonix .roo .rovodev .vibe .warp",
    ),
    Row("Windsurf's and Continue's layouts, in public projects", ".windsurf", both=".continue"),
    Row(
        "sandbox-runtime: DANGEROUS_FILES and DANGEROUS_DIRECTORIES",
        project=".gitmodules .idea",
        both=".vscode .gitconfig .ripgreprc .bashrc .bash_profile .zshrc .zprofile .profile",
    ),
    Row("sandbox-runtime: src/cli.ts", home=".srt-settings.json"),
    Row("Claude Desktop's layout, in MCP servers' READMEs", home=".config/Claude"),
    # Editors
    Row("Firejail: disable-programs.inc", home=".config/JetBrains .local/share/JetBrains"),
    Row("VS Code docs: workspace trust", "*.code-workspace"),
    Row("xdg-ninja: VS Code", home=".vscode-{server,insiders,oss} .config/Code"),
    Row("Cursor's layout, in public dotfiles", home=".cursor-server .config/Cursor"),
    Row("rulesync: zed-paths.ts", ".zed", ".config/zed"),
    Row("Helix docs: workspace trust", ".helix", ".config/helix"),
    Row("Neovim's exrc option", ".nvim.lua .nvimrc .exrc"),
    Row("Emacs manual: directory variables", ".dir-locals{,-2}.el"),
    # Its initializeCommand runs on the host.
    Row("Dev container specification", ".devcontainer{,.json}"),
    # Run on entering the folder
    Row("direnv: manual and stdlib.sh", ".envrc", ".config/direnv .direnvrc .local/share/direnv"),
    Row(
        "mise: src/config/mod.rs",
        project="mise/config{,.*}.toml mise/tasks {,.}mise-tasks",
        home=".local/share/mise",
        both="{,.,.config/}mise{,.*}.toml .mise .config/mise {.,.config/}miserc.toml "
        ".rtx{,.local}.toml",
    ),
    Row("asdf docs: configuration", home=".asdfrc .asdf", both=".tool-versions"),
    Row("SchemaStore catalog: Devbox", "devbox.json"),
    Row("xdg-ninja: version managers", home=".pyenv .rbenv .nodenv .sdkman .volta"),
    # Hook managers
    Row("SchemaStore catalog: pre-commit, prek", ".pre-commit-config.y{a,}ml prek.toml"),
    Row(
        "Lefthook: internal/config",
        "{,.,.config/}lefthook{,-local}.{yml,yaml,json,jsonc,toml} .lefthook{,-local}",
    ),
    Row("The usual core.hooksPath, in public projects", ".githooks"),
    Row("husky docs", ".husky", ".config/husky .huskyrc"),
    Row("hk docs", "{,.config/}hk{,.local}.pkl", ".config/hk", ".hkrc.pkl"),
    Row("Overcommit README", ".{,local-}overcommit.yml .git-hooks"),
    Row("simple-git-hooks README", "{,.}simple-git-hooks.{js,cjs,mjs,json}"),
    Row("lint-staged README", ".lintstagedrc{,.*} lint-staged.config.*"),
    # Package managers and build tools, which an editor starts unasked. Their caches are left out.
    Row(
        "Claude Code docs: protected paths",
        project=".yarn/{plugins,releases} .pnpmfile.cjs bunfig.toml .mvn .bazelversion "
        "gradle/wrapper pyrightconfig.json",
        home=".config/git .bunfig.toml",
        both=".npmrc .yarnrc{,.yml} .cargo/config{,.toml} .bazelrc .bazeliskrc",
        on_request=".pnp.cjs .pnp.loader.mjs",
    ),
    Row(
        "pnpm docs: settings",
        project=".pnpmfile.mjs pnpm-workspace.yaml",
        home=".config/pnpm .local/share/pnpm/bin",
    ),
    Row("rust-analyzer book: security; rustup: src/config.rs", both="rust-toolchain{,.toml}"),
    Row("uv docs: configuration, storage", "uv.toml", ".config/uv .local/share/uv/{python,tools}"),
    Row("pip: configuration.py", home=".pip .config/pip"),
    Row("Python: pdb.py", both=".pdbrc"),
    Row("Gradle manual: directories", home=".gradle/{init.d,gradle.properties}"),
    Row("Gradle's and Bun's layouts, in public projects", home=".gradle/init.gradle* .bun/bin"),
    Row("Maven: conf/settings.xml", home=".m2/settings.xml"),
    Row("Docker CLI: cli-plugins/manager", home=".docker/cli-plugins"),
    Row("Boost Security's bagel", home=".docker/config.json .kube/config .aws/config"),
    Row("xdg-ninja", home=".ipython .jupyter .gdbinit .hgrc .tmux .config/tmux"),
    Row("go-gh: pkg/config/config.go", home=".config/gh .local/share/gh"),
    # What a login runs
    Row(
        "Firejail: disable-common.inc",
        home=".bash_{login,logout,aliases} .zshenv .zlogin .zlogout .zshrc.local .zsh.d .zfunc "
        ".oh-my-zsh .antigen .config/fish .cshrc .tcshrc .kshrc .mkshrc .login .logout "
        ".pam_environment .ssh .gnupg/gpg.conf .config/{systemd,environment.d,autostart} "
        ".local/share/{systemd,applications,nvim} .xinitrc .xprofile .xsession{,rc} "
        ".vim .vimrc .gvimrc .exrc .config/nvim .emacs{,.d} .nanorc .tmux.conf .mailcap "
        ".pythonrc.py .dotfiles bin .bin .local/{bin,lib} .cargo/{bin,env} .rustup .nvm "
        ".deno/bin .npm-packages .luarocks",
    ),
    Row("launchd(8)", home="Library/LaunchAgents"),
    Row(
        "SchemaStore catalog: CI and task runners",
        on_request=".github/workflows .gitlab-ci.yml .circleci/config.yml .travis.yml .drone.yml "
        ".cirrus.yml .woodpecker{,.yml} .gitpod.yml appveyor.yml buildkite.yml "
        "{azure,bitbucket}-pipelines.yml Taskfile.yml Makefile.toml package.json",
    ),
    Row("GNU make(1)", on_request="Makefile makefile GNUmakefile"),
    Row(
        "Linguist: languages.yml", on_request="Jenkinsfile {Docker,Container}file {,.}{j,J}ustfile"
    ),
    Row("pip's, tox's and nox's sources", on_request="setup.py tox.ini noxfile.py"),
    Row("SchemaStore catalog: tox, Task", on_request="tox.toml Taskfile.yaml"),
)
# Within settings folders: the checkouts that agents work in, and sandbox-runtime's folder for logs.
NOT_SETTINGS = (*alternatives(".{claude,codex,cursor,gemini}/worktrees"), ".claude/debug")
MOVED_BY_A_VARIABLE = {
    "CLAUDE_CONFIG_DIR": ".claude",
    "CLAUDE_CODE_PLUGIN_CACHE_DIR": ".claude/plugins",
    "CODEX_HOME": ".codex",
    "COPILOT_HOME": ".copilot",
    "GH_CONFIG_DIR": ".config/gh",
    "OPENCODE_CONFIG_DIR": ".opencode",
}


def _names(*columns: str) -> tuple[str, ...]:
    words = " ".join(getattr(row, column) for row in ROWS for column in columns).split()
    return tuple(dict.fromkeys(name for word in words for name in alternatives(word)))


IN_A_PROJECT, IN_A_HOME = _names("both", "project"), _names("both", "home")
RUN_ON_REQUEST = _names("on_request")

# A folder with none of these, and no control file, is taken for plain storage.
SIGNS_OF_A_PROJECT = (
    *(".git", ".hg", ".jj", ".gitignore", "AGENTS.md", "CLAUDE.md", "src"),
    *("pyproject.toml", "requirements.txt", "Cargo.toml", "go.mod", "pom.xml", "build.gradle"),
    *("build.gradle.kts", "Gemfile", "composer.json", "CMakeLists.txt", *RUN_ON_REQUEST),
)
SIGNS_OF_A_HOME = alternatives(".{bashrc,bash_profile,bash_history,profile,zshrc,zsh_history,ssh}")

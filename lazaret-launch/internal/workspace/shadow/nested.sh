# shellcheck shell=sh
# Runs in a sandbox, on the git directories of submodules and worktrees. For each it prints "## " and the place of its
# files, then its status, then "!! " if it has commits or a stash that exist nowhere else. A NUL ends each line.
look() {
	set -e
	for dir; do
		cd "$dir"
		commits=
		if [ -f gitdir ]; then # a worktree, whose commits are those of its repository
			files=$(dirname "$(cat gitdir)")
		else
			files=$(git config --file "$dir/config" core.worktree) || files=.
			# What is older than the clone came with it, even if no branch of the remote holds it.
			cloned=$(sed -n '1s/^[^>]*> \([0-9]*\).*/\1/p' logs/HEAD) || cloned=
			commits=$(git --git-dir=. --work-tree=. rev-list -1 --max-age="${cloned:-0}" --all --not --remotes)
		fi
		if [ -d "$files" ]; then
			cd "$files"
		fi
		printf '## %s\0' "$PWD"
		if [ -e .git ]; then
			git --git-dir="$dir" --work-tree=. status --porcelain -z --no-renames --untracked-files=all \
				--ignore-submodules=dirty
		fi
		if [ -n "$commits" ]; then
			printf '!! \0'
		fi
	done
}

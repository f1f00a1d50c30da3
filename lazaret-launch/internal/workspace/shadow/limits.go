package shadow

import "time"

const (
	// maxImported bounds the branches, tags, stashes and detached heads that one name has in the user's repositories.
	maxImported = 1000
	// maxReason bounds what a store keeps of why an import was refused.
	maxReason = 200
	// maxLoose bounds the files and directories that are read under a private refs/.
	maxLoose = 50_000
	// maxRefDepth bounds the slashes in a ref's name.
	maxRefDepth = 16
	// maxListFile bounds the stash's log, and packed-refs beyond perSeededRef for each of the user's refs.
	maxListFile  = 4 << 20
	perSeededRef = 400
	// maxAnswer bounds what is taken from git in a sandbox, which may print without end.
	maxAnswer = 4 << 20
	// maxRefFile bounds one ref.
	maxRefFile = 4 << 10
	// maxWatched bounds the directories watched for one sandbox. Beyond it, commits arrive with the next import.
	maxWatched = 1000
	// maxSingly bounds the tips that are tried one by one after a joint import has failed.
	maxSingly = 16
	// maxAttempts is how often a refused tip is tried while the sandbox runs. It is tried again at the end.
	maxAttempts = 2
	// maxLFSBytes and maxLFSFiles bound the large files of one import.
	maxLFSBytes = 16 << 30
	maxLFSFiles = 100_000
	// maxPins is the number of tips up to which each gets a ref. More become the parents of one commit.
	maxPins = 256
	// maxWorktreeName bounds the part of a ref's name that tells two worktrees apart.
	maxWorktreeName = 24
	// maxHook bounds a hook that is read, and maxHookFiles the files that are copied for a hook manager.
	maxHook      = 64 << 10
	maxHookFiles = 100
	// maxNestedDirs bounds the search for a sandbox's own submodules and worktrees, and maxNested those that are named.
	maxNestedDirs = 5000
	maxNested     = 100
	// maxTouched bounds the paths that are named to git status. Beyond it, git looks at every file.
	maxTouched = 1000

	// surveyTime bounds the count of uncommitted files as a sandbox ends.
	surveyTime = 20 * time.Second
	// importTime bounds one import, so a sandbox cannot hold up its own end for longer.
	importTime = 3 * time.Minute
	// pauseTime lets one git command finish its writes, and keeps a busy sandbox from keeping the host busy.
	pauseTime = 100 * time.Millisecond
)

package risk

import (
	"slices"
	"strings"
)

// caches lists what tools make for themselves, and make again if it is lost.
var caches = strings.Fields(`__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .venv .coverage
	htmlcov .ipynb_checkpoints .eslintcache .stylelintcache .nyc_output .parcel-cache .turbo .next .nuxt .svelte-kit
	.astro .angular .vite .gradle .zig-cache .dart_tool .sass-cache .jekyll-cache .phpunit.cache .phpunit.result.cache`)

// packages lists the directories of installed packages. Those ship settings by the hundred, and nothing opens them.
var packages = []string{"node_modules", "site-packages"}

// upTo cuts name after the first element that is one of elements.
func upTo(name string, elements []string) (start string, found bool) {
	end := 0
	for element := range strings.SplitSeq(name, "/") {
		if end += len(element); slices.Contains(elements, element) {
			return name[:end], true
		}
		end++
	}
	return name, false
}

// OutsidePackages returns name, or the directory of installed packages that it lies in.
func OutsidePackages(name string) string {
	start, _ := upTo(name, packages)
	return start
}

// InCache reports whether name is a tool's own cache, or lies in one. Uncommitted, that is no work.
func InCache(name string) bool {
	_, found := upTo(name, caches)
	return found
}

// MarksItselfCache reports whether a directory with these entries is a cache under any name.
func MarksItselfCache(entries []string) bool {
	isTagged := slices.Contains(entries, "CACHEDIR.TAG") || slices.Contains(entries, "pyvenv.cfg")
	return isTagged && slices.Contains(entries, ".gitignore")
}

// WhyLeft is Check by the name alone, for a file that a sandbox left outside any commit. Installed packages and caches
// count only as the place where they lie does. In a cache, a name of the table counts too.
func WhyLeft(name string, isLink bool) string {
	own := OutsidePackages(name)
	isLink = isLink && own == name
	if why := Listed(own, isLink); why != "" {
		return why
	}
	own = fold(own)
	if !strings.HasPrefix(own, ".") && !strings.Contains(own, "/.") {
		return ""
	}
	if cache, found := upTo(own, caches); found && !isLink || found && cache != own {
		own, isLink = cache[:strings.LastIndexByte(cache, '/')+1], false
	}
	if isUnknownDotPath(own, isLink) {
		return WhyDotPath
	}
	return ""
}

// DotDirectory returns the outermost directory of name that starts with a dot, with a closing slash, or "".
func DotDirectory(name string) string {
	start := strings.Index("/"+name, "/.")
	if start < 0 {
		return ""
	}
	length := strings.IndexByte(name[start:], '/')
	if length < 0 {
		return ""
	}
	return name[:start+length+1]
}

package survey

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// agentsNode is the release of Node that the agents' own images have.
	agentsNode = 24
	// oldestNode is the first with an image on which the agents run, and firstRecentNode the first whose usual one is.
	oldestNode, firstRecentNode = 12, 18
	// latest stands for the last minor or patch number that there will be.
	latest = 9999
)

// A version has a major, a minor and a patch number, or only the first of them.
type version []int

func parseVersion(text string) (v version) {
	for number := range strings.SplitSeq(text, ".") {
		n, err := strconv.Atoi(number)
		if err != nil {
			break
		}
		v = append(v, n)
	}
	return v
}

func (v version) String() string {
	var numbers []string
	for _, n := range v {
		numbers = append(numbers, strconv.Itoa(n))
	}
	return strings.Join(numbers, ".")
}

// newest returns the last release that starts with v.
func (v version) newest() version { return slices.Concat(v, version{latest, latest, latest})[:3] }

const versionNumbers = `(\d{1,4}(?:\.\d{1,4}){0,2})`

// nodeImage names an image with the Node that a package asks for, or "" if the agents' own will do.
func nodeImage(f folder, p nodePackage) string {
	wanted := pinnedNode(f, p)
	if len(wanted) == 0 || wanted[0] == agentsNode || !admits(p.Engines.Node, wanted) {
		wanted = admittedNode(p.Engines.Node)
	}
	switch {
	case len(wanted) == 0 || wanted[0] < oldestNode || slices.Equal(wanted, version{agentsNode}):
		return ""
	case wanted[0] < firstRecentNode: // whose odd releases have no such image
		return "docker.io/library/node:" + strconv.Itoa(wanted[0]/2*2) + "-bullseye"
	}
	return "docker.io/library/node:" + wanted.String()
}

// pinnedNode returns what a version manager would choose, or nothing.
func pinnedNode(f folder, p nodePackage) version {
	const alone = `(?m)^\s*v?` + versionNumbers
	named := map[string]string{
		"erbium": "12", "fermium": "14", "gallium": "16", "hydrogen": "18", "iron": "20", "jod": "22",
	}
	return parseVersion(cmp.Or(
		f.find(".nvmrc", alone),
		named[strings.ToLower(f.find(".nvmrc", `(?m)^\s*lts/(\w+)`))],
		f.find(".node-version", alone),
		f.find(".tool-versions", `(?m)^node(?:js)?\s+`+versionNumbers),
		f.find("mise.toml", `(?m)^node\s*=\s*["']`+versionNumbers),
		p.Volta.Node))
}

// admittedNode prefers the agents' release, then the others with long support, then one that the range names.
func admittedNode(engines string) version {
	candidates := []version{{agentsNode}}
	for major := agentsNode + 2; major >= oldestNode; major -= 2 {
		candidates = append(candidates, version{major})
	}
	for _, named := range regexp.MustCompile(versionNumbers).FindAllString(engines, maxParts) {
		v := parseVersion(named)
		candidates = append(candidates, v[:1], v)
	}
	for _, v := range candidates {
		if admits(engines, v) {
			return v
		}
	}
	return nil
}

// admits reports whether the newest release of v is in one of npm's ranges. What it cannot read admits all.
func admits(ranges string, v version) bool {
	comparison := regexp.MustCompile(`([<>]=?|[~^]|\s-\s)?\s*v?` + versionNumbers)
	for alternative := range strings.SplitSeq(ranges, "||") {
		if strings.Contains(alternative, " - ") {
			alternative = ">=" + strings.TrimSpace(alternative)
		}
		fails := func(match []string) bool { return !holds(v.newest(), match[1], parseVersion(match[2])) }
		if !slices.ContainsFunc(comparison.FindAllStringSubmatch(alternative, maxParts), fails) {
			return true
		}
	}
	return false
}

// holds compares a release with a bound, on as many numbers as the bound has.
func holds(release version, operator string, bound version) bool {
	order := slices.Compare(release[:len(bound)], bound)
	switch strings.TrimSpace(operator) {
	case "<":
		return order < 0
	case "<=", "-":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "^":
		return order >= 0 && release[0] == bound[0]
	case "~":
		fixed := min(len(bound), 2)
		return order >= 0 && slices.Equal(release[:fixed], bound[:fixed])
	}
	return order == 0
}

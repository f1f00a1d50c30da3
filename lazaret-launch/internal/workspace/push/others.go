package push

import (
	"context"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// countOthers counts those of the dropped commits that are not known to be the agent's own. Its own came from the
// sandbox to one of refs, are on no branch of the user's, and were never fetched from the remote.
// The author's name cannot tell, since the agent commits under the user's.
func (u *update) countOthers(ctx context.Context, dropped hostgit.Graph, refs ...string) (int, error) {
	var imported []string
	for _, ref := range refs {
		imported = append(imported, u.formerTips(ctx, ref, func(reason string) bool {
			return strings.HasSuffix(reason, "import")
		})...)
	}
	fetched := u.formerTips(ctx, u.tracking(), func(reason string) bool { return reason != "update by push" })
	byUser := u.formerTips(ctx, refs[0], func(reason string) bool { return !strings.HasPrefix(reason, "lazaret") })
	own, err := shadow.Unmerged(ctx, u.host, imported)
	if err != nil {
		return 0, err
	}
	foreign, err := u.host.History(ctx, append(fetched, byUser...), u.commit)
	count := 0
	for id := range dropped {
		_, isOwn := own[id]
		if _, isForeign := foreign[id]; isForeign || !isOwn {
			count++
		}
	}
	return count, err
}

// formerTips returns the values that a ref has been given for such a reason. Without a reflog there are none.
func (u *update) formerTips(ctx context.Context, ref string, wanted func(reason string) bool) (ids []string) {
	log, _ := u.host.Run(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", ref, "--")
	for line := range strings.Lines(log) {
		if id, reason, _ := strings.Cut(strings.TrimSpace(line), " "); wanted(reason) {
			ids = append(ids, id)
		}
	}
	return ids
}

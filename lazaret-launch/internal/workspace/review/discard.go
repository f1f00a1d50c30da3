package review

import (
	"context"

	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// Loss returns a line for each piece of work, in either mode, that the user has nowhere else.
func (r *Review) Loss(ctx context.Context) ([]string, error) {
	items, err := r.Latest.Items(ctx)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, item := range items {
		ref := hostgit.Ref{Name: item.Ref, ID: item.ID}
		if item.Unmerged > 0 && !r.store.IsUsersBranch(ctx, item.Repo.Host, ref) {
			lines = append(lines, r.Latest.Describe(item))
		}
	}
	for _, s := range r.shadows {
		if s.Unsent() {
			lines = append(lines, "commits that have not reached your repository")
		}
		lines = append(lines, s.NestedWork()...)
		if s.Mode == shadow.Checkout {
			lines = append(lines, r.lossInCheckout(ctx, s)...)
		}
	}
	return lines, nil
}

func (r *Review) lossInCheckout(ctx context.Context, s *shadow.Shadow) []string {
	left, err := r.uncommitted(ctx, s)
	lines := left.unread
	if err != nil {
		lines = append(lines, "a checkout that could not be checked for uncommitted work: "+escape.Text(err.Error()))
	}
	for _, part := range left.spans {
		lines = append(lines, part.repo.Label()+"uncommitted changes to "+shadow.Count(len(part.changes), "file"))
	}
	for _, dir := range left.repositories {
		lines = append(lines, "the repository "+escape.Text(dir)+" in the checkout")
	}
	return lines
}

package changes

import (
	"context"
	"io"
	"strconv"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/risk"
)

// maxSniffed bounds the bytes that git unpacks for one list of changes. The files beyond it count as too large.
const maxSniffed = 2 << 30

// contentsOf says by its id whether each file of the changes can be shown. One without an id was too large to read.
func contentsOf(ctx context.Context, git hostgit.Git, list []Change) (map[string]risk.Content, error) {
	contents := map[string]risk.Content{"": risk.TooLarge}
	var ids strings.Builder
	for _, c := range list {
		for _, e := range []Entry{c.Old, c.New} {
			if _, known := contents[e.ID]; !known && kind(e) == risk.File && kind(c.New) == risk.File {
				contents[e.ID] = risk.TooLarge
				ids.WriteString(e.ID + "\n")
			}
		}
	}
	if ids.Len() == 0 {
		return contents, nil
	}
	sizes, err := git.Input(ids.String()).Run(ctx, "cat-file", "--batch-check=%(objectname) %(objectsize)")
	if err != nil {
		return nil, err
	}
	var small []string
	room := int64(maxSniffed)
	for answer := range strings.Lines(sizes) {
		id, number, _ := strings.Cut(strings.TrimSpace(answer), " ")
		size, err := strconv.ParseInt(number, 10, 64)
		if err == nil && hostgit.IsID(id) && size <= min(risk.MaxShown, room) {
			small = append(small, id)
			room -= size
		}
	}
	start := make([]byte, risk.Sniffed)
	err = ReadBlobs(ctx, git, small, func(i int, size int64, content io.Reader) error {
		n, err := io.ReadFull(content, start[:max(0, min(size, risk.Sniffed))])
		contents[small[i]] = risk.ContentOf(size, start[:n])
		return err
	})
	return contents, err
}

// Package room has lazaret-review delete discarded sandboxes, for a keeper whose disk is short.
package room

import (
	"errors"
	"os"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
)

const (
	program = "lazaret-review"
	// Mode is the argument with which that program takes one Request.
	Mode = "__room"
	// MaxFrame bounds every message.
	MaxFrame = 1 << 20
)

// Request asks for Wanted free bytes on the disk of Dir. Each clientkeeper.Reply has a note, or the error.
type Request struct {
	Dirs   dirs.Dirs `json:"dirs"`
	Dir    string    `json:"dir"`
	Wanted int64     `json:"wanted"`
}

// Make returns when there is room, or nothing more to delete. tell is given each deletion before it begins.
func Make(d dirs.Dirs, dir string, wanted int64, tell func(line string)) error {
	discarded, _ := os.ReadDir(dirs.Shelf(d.State)) // no directory, nothing discarded
	if len(discarded) == 0 {
		return nil
	}
	cmd, err := child.Command(d, program, Mode)
	if err != nil {
		return err
	}
	review, err := child.Start[clientkeeper.Reply, Request](cmd, MaxFrame)
	if err != nil {
		return err
	}
	failure := review.Send(Request{Dirs: d, Dir: dir, Wanted: wanted})
	for reply, err := review.Recv(); err == nil; reply, err = review.Recv() {
		for _, line := range reply.Notes {
			tell(line)
		}
		failure = reply.Err()
	}
	return errors.Join(failure, review.End())
}

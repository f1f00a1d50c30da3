package hostgit

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Receive brings the history of tips from a sandbox's git into the repository. known names commits at which the
// sender may stop. It moves no ref.
//
// The sender gets no say but one pack. That lands in a quarantine, which label names; the repository sees it only
// once every object has passed fsck and the history of every tip is complete.
func (r *Repo) Receive(ctx context.Context, sender Git, label string, tips, known []string) error {
	quarantine := filepath.Join(r.Objects, "tmp_objdir-lazaret-"+label) // git gc clears away such names
	if err := os.RemoveAll(quarantine); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(quarantine, "pack"), 0o700); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(quarantine) }()
	apart := r.Apart(r.Git, quarantine).Env("GIT_ALLOC_LIMIT=" + maxAllocation)

	wanted := strings.Join(tips, "\n") + "\n"
	request := wanted
	for _, id := range known {
		request += "^" + id + "\n"
	}
	if err := r.transfer(ctx, sender.Input(request), apart); err != nil {
		return err
	}
	check := []string{"rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"}
	if r.Partial() {
		// Git treats an absent tip as promised, and passes it.
		_, err := apart.Input(wanted).Run(ctx, "rev-list", "--no-walk", "--quiet", "--missing=print", "--stdin")
		if err != nil {
			return err
		}
		check = append(check, "--exclude-promisor-objects")
	}
	if _, err := apart.Input(wanted).Run(ctx, check...); err != nil {
		return fmt.Errorf("the history is incomplete: %w", err)
	}
	packs, err := os.ReadDir(filepath.Join(quarantine, "pack"))
	for _, pack := range packs {
		if stem, ok := strings.CutSuffix(pack.Name(), ".pack"); ok {
			err = errors.Join(err, r.admit(ctx, filepath.Join(quarantine, "pack", stem)))
		}
	}
	return err
}

// Apart returns a Git that reads the repository's objects, and writes new ones to the directory dir.
func (r *Repo) Apart(g Git, dir string) Git {
	quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(r.Objects) + `"`
	return g.Env("GIT_OBJECT_DIRECTORY="+dir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+quoted)
}

func (r *Repo) transfer(ctx context.Context, sender, receiver Git) error {
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	sending, stop := context.WithCancel(ctx)
	defer stop()
	sent := make(chan error, 1)
	go func() {
		// --local leaves out all that the sandbox borrows from the host.
		sent <- sender.Stream(sending, nil, to,
			"pack-objects", "--revs", "--local", "--missing=allow-any", "--delta-base-offset", "--quiet", "--stdout")
		_ = to.Close()
	}()
	strict := "--strict"
	if r.Partial() {
		strict = "--fsck-objects" // --strict would also ask for the promised objects
	}
	err = receiver.Stream(ctx, from, nil, "index-pack", "--stdin", strict, "--max-input-size="+strconv.Itoa(MaxPack))
	_ = from.Close()
	stop()
	if sendErr := <-sent; err != nil && sendErr != nil && strings.Contains(err.Error(), "early EOF") {
		return fmt.Errorf("in the sandbox: %w", sendErr)
	}
	return err
}

// admit moves a checked pack into the repository. A small one is unpacked, or a pack for each commit would pile up.
func (r *Repo) admit(ctx context.Context, stem string) error {
	pack, err := os.Open(stem + ".pack")
	if err != nil {
		return err
	}
	defer func() { _ = pack.Close() }()
	var header [12]byte
	if _, err := pack.ReadAt(header[:], 0); err != nil {
		return err
	}
	switch objects := binary.BigEndian.Uint32(header[8:]); {
	case objects == 0:
		return nil
	case objects < looseBelow:
		// Once the host has an object, a gc inside drops its own copy, so this one must be on the disk.
		// It is not interrupted, since git would leave the batch's directory behind.
		return r.Set("core.fsync=loose-object", "core.fsyncMethod=batch").
			Stream(context.WithoutCancel(ctx), pack, nil, "unpack-objects", "-q")
	}
	target := filepath.Join(r.Objects, "pack", filepath.Base(stem))
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	if err := os.Rename(stem+".pack", target+".pack"); err != nil {
		return err
	}
	return os.Rename(stem+".idx", target+".idx") // last, since the index is what makes git see a pack
}

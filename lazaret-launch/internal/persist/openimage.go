package persist

import (
	"context"
	"fmt"
	"path/filepath"

	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/podman"
)

// ImageFiles reads an image, and follows none of its symlinks.
type ImageFiles struct{ root layertree.Node }

// OpenImage is for a short read. release must follow.
func OpenImage(
	ctx context.Context, tools podman.Tools, img image.Image,
) (files ImageFiles, release func(), err error) {
	if len(img.Layers) > 0 {
		return ImageFiles{layertree.Node{Dirs: img.Layers}}, func() {}, nil
	}
	ctx = context.WithoutCancel(ctx) // Podman does not clean up after being killed
	dir, err := mountImage(ctx, tools, img)
	if err != nil {
		return ImageFiles{}, nil, err
	}
	unmount := func() { _, _ = tools.Output(ctx, "image", "unmount", img.ID) }
	return ImageFiles{layertree.Node{Dirs: []string{dir}}}, unmount, nil
}

func mountImage(ctx context.Context, tools podman.Tools, img image.Image) (dir string, err error) {
	if dir, err = tools.Output(ctx, "image", "mount", img.ID); err != nil {
		return "", fmt.Errorf("cannot mount the image %s: %w", img.Name, err)
	}
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("cannot mount the image %s: Podman answered %q", img.Name, dir)
	}
	return dir, nil
}

// HasDir says whether the image has a directory at the clean, absolute path.
func (f ImageFiles) HasDir(path string) bool { return f.root.Find(path).IsDir() }

// CopyDir fills the empty directory dir from the image's at path, if it has one.
func (f ImageFiles) CopyDir(path, dir string) error {
	if !f.HasDir(path) {
		return nil
	}
	return copyImage(f.root.Find(path), dir)
}

// Lacks says whether the image has nothing at the clean, absolute path, and no file or symlink on the way there.
func (f ImageFiles) Lacks(path string) bool { return !f.root.Find(path).Exists() }

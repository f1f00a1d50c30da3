package build

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/podman"
)

// Inherited is what a build takes from its base, and podman image inspect leaves out.
type Inherited struct{ OnBuild, Shell []string }

// AsBase returns img as a FROM may name it: without its ONBUILD instructions, which Podman would obey unread.
func AsBase(ctx context.Context, tools podman.Tools, d dirs.Dirs, img image.Image) (image.Image, Inherited, error) {
	data, err := storedConfig(ctx, tools, img)
	var stored struct{ Config Inherited }
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil || len(stored.Config.OnBuild) == 0 {
		return img, stored.Config, err
	}
	name := "localhost/lazaret-base:" + img.ID
	if plain, err := imagestore.Resolve(ctx, tools, d, name, io.Discard); err == nil {
		return plain, stored.Config, nil
	}
	if err := copyWithoutTriggers(ctx, tools, data, name); err != nil {
		return img, stored.Config, fmt.Errorf("cannot take the ONBUILD instructions out of %s: %w", img.Name, err)
	}
	plain, err := imagestore.Resolve(ctx, tools, d, name, io.Discard)
	return plain, stored.Config, err
}

// storedConfig reads an image's configuration from Podman's storage. The image's id proves that it is the right file.
func storedConfig(ctx context.Context, tools podman.Tools, img image.Image) ([]byte, error) {
	var images string
	if len(img.Layers) > 0 {
		images = filepath.Dir(imagestore.ListFile(img))
	} else {
		images, _ = tools.Output(ctx, "info", "--format={{.Store.GraphRoot}}/{{.Store.GraphDriverName}}-images")
	}
	name := "=" + base64.StdEncoding.EncodeToString([]byte("sha256:"+img.ID))
	data, _ := os.ReadFile(filepath.Join(images, img.ID, name))
	if fmt.Sprintf("%x", sha256.Sum256(data)) != img.ID {
		return nil, fail.New("cannot tell whether the image "+img.Name+" has ONBUILD instructions, "+
			"since its configuration is not where Podman keeps it", "pull it again, or choose a newer image")
	}
	return data, nil
}

// copyWithoutTriggers imports the image in the OCI format, which has no ONBUILD. Podman has the layers already, and
// so does not look for them in the folder.
func copyWithoutTriggers(ctx context.Context, tools podman.Tools, stored []byte, name string) error {
	var config oci.Image
	if err := json.Unmarshal(stored, &config); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "lazaret-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	errs := []error{os.MkdirAll(dir+"/blobs/sha256", 0o700)}
	add := func(mediaType string, data []byte) oci.Descriptor {
		sum := digest.FromBytes(data)
		errs = append(errs, os.WriteFile(dir+"/blobs/sha256/"+sum.Encoded(), data, 0o600))
		return oci.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(data))}
	}
	data, _ := json.Marshal(config) // these three are plain data
	manifest := oci.Manifest{MediaType: oci.MediaTypeImageManifest, Config: add(oci.MediaTypeImageConfig, data)}
	manifest.SchemaVersion = 2
	for _, layer := range config.RootFS.DiffIDs {
		manifest.Layers = append(manifest.Layers, oci.Descriptor{MediaType: oci.MediaTypeImageLayer, Digest: layer})
	}
	data, _ = json.Marshal(manifest)
	index := oci.Index{Versioned: manifest.Versioned, Manifests: []oci.Descriptor{add(manifest.MediaType, data)}}
	index.Manifests[0].Annotations = map[string]string{oci.AnnotationRefName: name}
	data, _ = json.Marshal(index)
	if err := errors.Join(append(errs, os.WriteFile(dir+"/index.json", data, 0o600))...); err != nil {
		return err
	}
	id, err := tools.Output(ctx, "pull", "--quiet", "oci:"+dir+":"+name)
	if err == nil {
		_, err = tools.Output(ctx, "tag", id, name)
	}
	return err
}

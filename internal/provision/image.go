package provision

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"fountain/internal/eventlog"
	"fountain/internal/sandbox"
)

// The secrets that sign in to an image's registry. The host's own Docker
// credentials are never used, since tenants choose the image.
const (
	registryUsername = "REGISTRY_USERNAME"
	registryPassword = "REGISTRY_PASSWORD"
)

// pull makes the environment's image into the layer layerName.
func (b *build) pull(ctx context.Context, a *access, layerName string, j *journal) (size int64, err error) {
	st := b.begin(j, a, stageImage, eventlog.Payload{"image": b.env.Image})
	pulling, cancel := context.WithTimeout(ctx, max(downloadTimeout, b.timeout()))
	defer cancel()
	image, digest, err := b.fetchImage(pulling, a, j.output(stageImage))
	if err == nil {
		size, err = b.layered.Unpack(pulling, layerName, image)
	}
	if err != nil && ctx.Err() == nil {
		err = failure(stageImage, "The image %s could not be pulled: %.1000s", b.env.Image, st.secrets.Mask(err.Error()))
	}
	return size, st.end(err, eventlog.Payload{"digest": digest.String()})
}

func (b *build) fetchImage(ctx context.Context, a *access, progress io.Writer) (contents sandbox.Image, digest v1.Hash, err error) {
	reference, err := name.ParseReference(b.env.Image)
	if err != nil {
		return contents, digest, err
	}
	login := authn.Anonymous
	if password := strings.TrimSpace(a.values[registryPassword]); password != "" {
		login = &authn.Basic{Username: strings.TrimSpace(a.values[registryUsername]), Password: password}
	}
	image, err := remote.Image(reference, remote.WithContext(ctx), remote.WithTransport(b.Registries), remote.WithAuth(login),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		return contents, digest, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return contents, digest, err
	}
	// The library holds the configuration in memory, at whatever size the manifest claims.
	if size := manifest.Config.Size; size < 0 || size > maxImageConfig {
		return contents, digest, fmt.Errorf("its configuration is over %d bytes", maxImageConfig)
	}
	config, err := image.ConfigFile()
	if err != nil {
		return contents, digest, err
	}
	if config.Architecture != "" && config.Architecture != runtime.GOARCH {
		return contents, digest, fmt.Errorf("it is for %.20s, and this server is %s", config.Architecture, runtime.GOARCH)
	}
	layers, err := image.Layers()
	if err != nil {
		return contents, digest, err
	}
	// The sandbox's home stays where Fountain's files are.
	contents.Env = slices.DeleteFunc(config.Config.Env, func(pair string) bool { return strings.HasPrefix(pair, "HOME=") })
	for i, layer := range layers {
		contents.Archives = append(contents.Archives, func() (io.ReadCloser, error) {
			fmt.Fprintf(progress, "Pulling layer %d of %d (%.1f MB)\n", i+1, len(layers), float64(manifest.Layers[i].Size)/1e6)
			return layer.Uncompressed()
		})
	}
	digest, err = image.Digest()
	return contents, digest, err
}

const maxImageConfig = 4 << 20

// Package hosted runs sandboxes at a vendor: Sprites, E2B or Daytona.
//
// The three work alike. The guest is uploaded and listens on a port, where it
// checks a secret of its own, and the server dials in through the vendor. The
// vendor is told to allow the machine no traffic, so all of it goes by that stream.
package hosted

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
	"fountain/internal/wsconn"
)

// Config is what every vendor needs.
type Config struct {
	URL, Key string
	// Template is the vendor's image, if it has a choice of them.
	Template string
	// Instance tells this installation's machines from any other's.
	Instance string
	// Secret returns what opens a machine's guest.
	Secret func(name string) string
	Guest  resident.Source
	// Unenforced leaves the machines' own network open.
	Unenforced bool
	HTTP       *http.Client
}

// vendor manages machines by name.
type vendor interface {
	// create does nothing but block the network of a machine that exists.
	create(ctx context.Context, name string) error
	// open returns sandbox.ErrNotFound, or nil for a sleeping machine unless wake is set.
	open(ctx context.Context, name string, wake bool) (machine, error)
	destroy(ctx context.Context, name string) error
	list(ctx context.Context) ([]string, error)
}

// machine is one that is awake.
type machine interface {
	// port returns a client whose base reaches the guest's port.
	port(ctx context.Context) (rest.Client, error)
	upload(ctx context.Context, path string, contents io.Reader) error
	// launch starts a shell script that outlives the call.
	launch(ctx context.Context, script string) error
	// keepAwake runs for as long as a stream is open.
	keepAwake(ctx context.Context)
	suspend(ctx context.Context) error
}

// Provider implements sandbox.Provider.
type Provider struct {
	name   string
	config Config
	vendor vendor
}

// Name implements sandbox.Provider.
func (p *Provider) Name() string { return p.name }

// Capabilities implements sandbox.Provider.
func (p *Provider) Capabilities() sandbox.Capabilities {
	return sandbox.Capabilities{Suspend: true, NetworkPolicy: !p.config.Unenforced, Site: p.name}
}

// Create implements sandbox.Provider.
func (p *Provider) Create(ctx context.Context, name string, _ sandbox.Disk) error {
	if err := p.vendor.create(ctx, p.own(name)); err != nil {
		return err
	}
	m, err := p.vendor.open(ctx, p.own(name), true)
	if err != nil {
		return err
	}
	return p.upload(ctx, m)
}

func (p *Provider) own(name string) string { return p.config.Instance + "-" + name }

const (
	guestFile = "/var/tmp/fountain-guest"
	// bootPatience is how long a guest that was launched has to answer.
	bootPatience = 20 * time.Second
)

// launcher runs the guest as root, and again after each stop, by which time a newer one may have come.
var launcher = fmt.Sprintf(`g=%s; as_root="sudo -n"; [ "$(id -u)" != 0 ] || as_root=
while :; do
  if rm $g.ready 2>/dev/null; then chmod 755 $g.new && mv $g.new $g; fi
  $as_root $g %s listen %%s
  case $? in 0) ;; %d) exit ;; *) sleep 1 ;; esac
done`, guestFile, resident.Command, resident.Taken)

func (p *Provider) upload(ctx context.Context, m machine) error {
	guest, err := p.config.Guest()
	if err != nil {
		return err
	}
	file, err := os.Open(guest.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := m.upload(ctx, guestFile+".new", file); err != nil {
		return err
	}
	return m.upload(ctx, guestFile+".ready", strings.NewReader("\n"))
}

func (p *Provider) dial(ctx context.Context, m machine, name string) (io.ReadWriteCloser, error) {
	port, err := m.port(ctx)
	if err != nil {
		return nil, err
	}
	port.Header.Set(resident.SecretHeader, p.config.Secret(name))
	socket, err := port.Socket(ctx, "")
	if err != nil {
		return nil, err
	}
	return wsconn.New(socket), nil
}

// Start implements sandbox.Provider.
func (p *Provider) Start(ctx context.Context, name string, mounts []sandbox.Mount) (io.ReadWriteCloser, error) {
	m, err := p.vendor.open(ctx, p.own(name), true)
	if err != nil {
		return nil, err
	}
	conn, err := p.dial(ctx, m, name)
	if err != nil {
		conn, err = p.boot(ctx, m, name)
	}
	if err == nil {
		conn, err = resident.Enter(ctx, conn, mounts, resident.Compressed)
	}
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	go m.keepAwake(life)
	return stream{conn, end}, nil
}

type stream struct {
	io.ReadWriteCloser
	end context.CancelFunc
}

func (s stream) Close() error {
	s.end()
	return s.ReadWriteCloser.Close()
}

func (p *Provider) boot(ctx context.Context, m machine, name string) (conn io.ReadWriteCloser, err error) {
	if err := m.launch(ctx, fmt.Sprintf(launcher, resident.Hash(p.config.Secret(name)))); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, bootPatience)
	defer cancel()
	late := rest.Until(waiting, func() (bool, error) {
		conn, err = p.dial(waiting, m, name)
		return err == nil, nil
	})
	if late != nil { // something may have deleted it, so the next attempt has a new copy
		return nil, errors.Join(fmt.Errorf("the guest does not answer: %w", err), p.upload(ctx, m))
	}
	return conn, nil
}

// Stop implements sandbox.Provider.
func (p *Provider) Stop(ctx context.Context, name string) error {
	m, err := p.vendor.open(ctx, p.own(name), false)
	if errors.Is(err, sandbox.ErrNotFound) || (err == nil && m == nil) {
		return nil
	} else if err != nil {
		return err
	}
	// A vendor may keep processes while it sleeps. A guest that will not end them must not keep the machine awake.
	asking, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_ = p.stopGuest(asking, m, name)
	return m.suspend(ctx)
}

func (p *Provider) stopGuest(ctx context.Context, m machine, name string) error {
	conn, err := p.dial(ctx, m, name)
	if err != nil {
		return err
	}
	theirs, err := resident.Identify(ctx, conn)
	if ours, missing := p.config.Guest(); err == nil && missing == nil && theirs != ours.Key {
		err = p.upload(ctx, m)
	}
	conn, unreached := p.dial(ctx, m, name)
	if unreached != nil {
		return unreached
	}
	return errors.Join(err, resident.Stop(ctx, conn))
}

// Destroy implements sandbox.Provider.
func (p *Provider) Destroy(ctx context.Context, name string) error {
	return p.vendor.destroy(ctx, p.own(name))
}

// List implements sandbox.Provider.
func (p *Provider) List(ctx context.Context) (names []string, err error) {
	all, err := p.vendor.list(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range all {
		if name, ours := strings.CutPrefix(name, p.own("")); ours {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (c Config) client(name, header, value string) rest.Client {
	api := rest.Client{Name: name, Base: strings.TrimSuffix(c.URL, "/"), HTTP: c.HTTP, Header: http.Header{}}
	api.Header.Set(header, value)
	return api
}

// uploadForm posts a file as a form, after any fields, which come as name and value.
func uploadForm(ctx context.Context, api rest.Client, path, fileField string, contents io.Reader, fields ...[2]string) error {
	boundary := multipart.NewWriter(nil).Boundary()
	body := rest.Piped(func(w io.Writer) error {
		form := multipart.NewWriter(w)
		err := form.SetBoundary(boundary)
		for _, field := range fields {
			err = errors.Join(err, form.WriteField(field[0], field[1]))
		}
		part, failure := form.CreateFormFile(fileField, "file")
		if failure == nil {
			_, failure = io.Copy(part, contents)
		}
		if err = errors.Join(err, failure); err != nil {
			return err
		}
		return form.Close()
	})
	defer body.Close()
	return api.Upload(ctx, http.MethodPost, path, "multipart/form-data; boundary="+boundary, body)
}

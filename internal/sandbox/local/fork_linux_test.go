package local

import (
	"fmt"
	"slices"
	"testing"

	"fountain/internal/sandbox/sandboxtest"
)

func testDeepForks(t *testing.T, p *Provider) {
	changes := []string{
		"mkdir -p a/b/c keep; echo 1 > a/b/c/f; echo 2 > a/g; echo 3 > keep/h; ln -s a link; chmod 710 keep",
		"rm a/g /etc/hostname; mkfifo pipe; mv /etc/apt /etc/moved",
		"mv a renamed; echo 4 >> keep/h",
		"mkdir a; echo 5 > a/new; mv renamed/b keep/b; echo 6 > /etc/moved/added",
		"rm -r keep/b/c; mkdir keep/b/c; echo 7 > keep/b/c/other; rm link; mkdir link",
		"mv /etc/moved/apt.conf.d a/from-base; rm pipe",
	}
	const survey = `find . /etc/apt /etc/moved -printf '%p %y %m %l\n' 2>/dev/null | sort; find . /etc/moved -type f | sort | xargs cksum`
	m := sandboxtest.Boot(t, p)
	var witness *sandboxtest.Machine
	var before string
	for i := range maxForkLayers + 1 {
		if i < len(changes) {
			m.Sh(changes[i])
		}
		if m.Sh(fmt.Sprintf("echo %d >> log", i)); i == maxForkLayers {
			before = m.Sh(survey)
		}
		if witness != nil {
			must(t, p.Destroy(t.Context(), witness.Name))
		}
		witness = m.Fork()
		m.Connect()
	}
	disk, err := readDisk(p.path("machines", m.Name))
	if must(t, err); len(disk.Layers) != 1 {
		t.Errorf("the disk has the layers %v", disk.Layers)
	}
	m.Expect(survey, before)
	witness.Connect().Expect(survey, before)

	must(t, p.Destroy(t.Context(), m.Name))
	must(t, p.Destroy(t.Context(), witness.Name))
	if left, _ := listDir(p.path("layers")); slices.ContainsFunc(left, isFork) {
		t.Errorf("layers are left: %v", left)
	}
}

package inside

import (
	"fmt"
	"os"
	"strconv"
)

// chore does work that needs the sandboxes' ids or capabilities.
func chore(role string, order Order, files []*os.File) (result string, err error) {
	switch role {
	case RoleProbe:
		return "", probe(order)
	case RoleMerge:
		return "", Merge(order.Trees, userOverlay)
	case RoleRemove:
		return "", Remove(order.Path)
	case RoleUnpack:
		room, err := unpack(files[0], files[1], order.Limits.Disk)
		return strconv.FormatInt(room, 10), err
	case RoleUsage:
		return strconv.FormatInt(Usage(files[0]), 10), nil
	}
	return "", fmt.Errorf("unknown role %q", role)
}

// probe tries each thing that a host may forbid.
func probe(order Order) error {
	if err := makeMountsPrivate(); err != nil {
		return err
	}
	if _, err := newProc(); err != nil {
		return err
	}
	if _, err := newNetwork(); err != nil {
		return err
	}
	_, err := makeTrees(order.Trees, nil)
	return err
}

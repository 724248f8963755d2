package runtimes

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func syncFilesystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}

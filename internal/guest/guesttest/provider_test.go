package guesttest_test

import (
	"testing"

	"fountain/internal/guest/guesttest"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/sandboxtest"
)

func TestConformance(t *testing.T) {
	sandboxtest.Run(t, func(t *testing.T) sandbox.Provider { return guesttest.Provider(t) })
}

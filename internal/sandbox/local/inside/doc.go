// Package inside is the part of the local provider that runs within a sandbox's
// namespaces: it builds the root, the network and the confinement, and then
// serves as the guest.
//
// It takes over from an init function when the executable is started under the
// name Program. Keep its imports few: Go initialises them all first, and that is
// paid at every launch.
//
// The guest is the first process of an outer PID namespace. Commands run in an
// inner one, from which it cannot be seen, signalled or traced.
package inside

// Package e2e tests one static build of Fountain from outside, as its users run it.
//
// The suite runs in namespaces of its own, with loopback as its only network
// and a clean environment, so no agent can reach a vendor or find a real key,
// and no process outlives it. The real agents are installed beforehand.
package e2e

package kubernetes

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"fountain/internal/fault"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
)

//go:embed boot.sh
var bootScript string

const (
	// guestLink appears once the guest is in a pod, and goes with the pod.
	guestLink = "/run/fountain-guest"
	// stillOpen is boot.sh's status when the policy did not bind.
	stillOpen = 42
)

// kept are the directories that live on the claim. The rest is read-only, so that parking loses no write.
var kept = []string{".fountain", "etc", "home", "opt", "root", "srv", "tmp", "usr", "var", "workspace"}

func (p *Provider) container(name string, command ...string) rest.Object {
	limits := p.config.Limits
	return rest.Object{
		"name": name, "image": p.config.Image, "imagePullPolicy": "IfNotPresent", "command": command,
		"terminationMessagePolicy": "FallbackToLogsOnError",
		"resources": rest.Object{
			"limits":   rest.Object{"memory": fmt.Sprint(limits.MemoryMB, "Mi"), "cpu": fmt.Sprintf("%.0fm", limits.CPUs*1000)},
			"requests": rest.Object{"memory": fmt.Sprint(min(limits.MemoryMB, 256), "Mi"), "cpu": "10m"},
		},
		"securityContext": rest.Object{
			"runAsUser": 0, "readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false,
			"capabilities": rest.Object{"drop": []string{"NET_RAW", "MKNOD", "SETPCAP", "AUDIT_WRITE"}},
		},
	}
}

func (p *Provider) scripted(witness [2]string, args ...string) rest.Object {
	// Kubernetes would expand $(NAME) and $$.
	c := p.container("boot", append([]string{"bash", "-c", strings.ReplaceAll(bootScript, "$", "$$"), "boot.sh"}, args...)...)
	c["env"] = []rest.Object{{"name": "WITNESS_HOST", "value": witness[0]}, {"name": "WITNESS_PORT", "value": witness[1]}}
	return c
}

func (p *Provider) spec(container rest.Object) rest.Object {
	spec := rest.Object{
		"containers": []rest.Object{container}, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "hostname": "sandbox",
		"automountServiceAccountToken": false, "enableServiceLinks": false,
		"nodeSelector":    rest.Object{"kubernetes.io/os": "linux", "kubernetes.io/arch": p.config.Arch},
		"securityContext": rest.Object{"seccompProfile": rest.Object{"type": "RuntimeDefault"}},
	}
	if p.config.RuntimeClass != "" {
		spec["runtimeClassName"] = p.config.RuntimeClass
	}
	return spec
}

func (p *Provider) sandboxPod(name string) rest.Object {
	witness := p.witness
	if p.config.Unenforced {
		witness = [2]string{}
	}
	boot := p.scripted(witness, append([]string{"prepare"}, kept...)...)
	boot["volumeMounts"] = []rest.Object{{"name": "disk", "mountPath": "/disk"}}
	// The shell stays, as the first process, to collect orphans.
	main := p.container("sandbox", "/bin/sh", "-c",
		fmt.Sprintf(`trap exit TERM; until [ -e %[1]s ]; do sleep 0.02; done; %[1]s %s serve & wait $!`, guestLink, resident.Command))
	mounts := []rest.Object{{"name": "run", "mountPath": "/run"}}
	for _, dir := range kept {
		mounts = append(mounts, rest.Object{"name": "disk", "mountPath": "/" + dir, "subPath": dir})
	}
	main["volumeMounts"] = mounts
	spec := p.spec(main)
	spec["initContainers"] = []rest.Object{boot}
	spec["volumes"] = []rest.Object{
		{"name": "disk", "persistentVolumeClaim": rest.Object{"claimName": p.own(name)}},
		{"name": "run", "emptyDir": rest.Object{"medium": "Memory"}},
	}
	return rest.Object{"metadata": p.metadata(name), "spec": spec}
}

type containerStatus struct {
	State struct {
		Waiting    *struct{ Reason, Message string }
		Running    *struct{}
		Terminated *struct {
			ExitCode int
			Message  string
		}
	}
}

type pod struct {
	Metadata struct{ DeletionTimestamp string }
	Status   struct {
		Phase, Message                           string
		Conditions                               []struct{ Message string }
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

func (p pod) isRunning() bool {
	return p.Metadata.DeletionTimestamp == "" && len(p.Status.ContainerStatuses) > 0 && p.Status.ContainerStatuses[0].State.Running != nil
}

func (p pod) hasEnded() bool {
	return p.Metadata.DeletionTimestamp != "" || p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded"
}

// trouble is all that the cluster says about a pod that does not run.
func (p pod) trouble() string {
	said := []string{p.Status.Phase, p.Status.Message}
	for _, condition := range p.Status.Conditions {
		said = append(said, condition.Message)
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if c.State.Waiting != nil {
			said = append(said, c.State.Waiting.Reason, c.State.Waiting.Message)
		} else if c.State.Terminated != nil {
			said = append(said, c.State.Terminated.Message)
		}
	}
	return fmt.Sprintf("%.1500s", strings.Join(slices.Compact(slices.DeleteFunc(said, func(s string) bool { return s == "" })), "; "))
}

func (p *Provider) await(ctx context.Context, name string, done func(pod) bool) (seen pod, err error) {
	err = rest.Until(ctx, func() (bool, error) {
		var now pod
		if err := p.api.Call(ctx, http.MethodGet, p.pod(name), nil, &now); err != nil {
			return false, err
		}
		seen = now
		return done(now), nil
	})
	if ctx.Err() != nil {
		err = fmt.Errorf("the pod did not start (%s): %w", seen.trouble(), ctx.Err())
	}
	return seen, err
}

// boot returns once a sandbox's pod is running.
func (p *Provider) boot(ctx context.Context, name string) error {
	seen, err := p.await(ctx, name, func(pod) bool { return true })
	if err == nil && seen.isRunning() {
		return nil
	}
	if err == nil && seen.hasEnded() {
		err = p.Stop(ctx, name)
	}
	if err = rest.Except(err, http.StatusNotFound); err == nil {
		err = p.confine(ctx)
	}
	if err == nil {
		err = p.add(ctx, p.pods(), p.sandboxPod(name))
	}
	if err == nil {
		seen, err = p.await(ctx, name, func(now pod) bool { return now.isRunning() || now.hasEnded() })
	}
	if err != nil || seen.isRunning() {
		return err
	}
	for _, c := range seen.Status.InitContainerStatuses {
		if c.State.Terminated != nil && c.State.Terminated.ExitCode == stillOpen {
			return fault.New(fault.Dependency, "network_policy_unenforceable",
				"The cluster does not enforce network policies, so a sandbox could reach anything in it. Use a network plugin that does, or set SANDBOX_NETWORK_UNENFORCED.")
		}
	}
	return fmt.Errorf("the pod ended: %s", seen.trouble())
}

// confine makes the policy that allows sandboxes no traffic. Each pod proves that
// it binds by failing to reach the witness, which means something only if a pod
// outside the policy can.
func (p *Provider) confine(ctx context.Context) error {
	if p.config.Unenforced {
		return nil
	}
	err := p.add(ctx, "/apis/networking.k8s.io/v1/namespaces/"+p.config.Namespace+"/networkpolicies", rest.Object{
		"metadata": p.metadata("sandboxes"),
		"spec": rest.Object{
			"podSelector": rest.Object{"matchLabels": rest.Object{instanceLabel: p.config.Instance}},
			"policyTypes": []string{"Ingress", "Egress"},
		},
	})
	p.checking.Lock()
	defer p.checking.Unlock()
	if err != nil || p.checked {
		return err
	}
	name := "control-" + strings.ToLower(rand.Text())
	if err := p.add(ctx, p.pods(), rest.Object{"metadata": rest.Object{"name": p.own(name)}, "spec": p.spec(p.scripted(p.witness, "reach"))}); err != nil {
		return err
	}
	seen, err := p.await(ctx, name, pod.hasEnded)
	if p.checked = seen.Status.Phase == "Succeeded"; err == nil && !p.checked {
		err = fmt.Errorf("cannot check that network policies bind: a pod under none must have bash and reach the API server (%s)", seen.trouble())
	}
	return errors.Join(err, p.api.Call(context.WithoutCancel(ctx), http.MethodDelete, p.pod(name), nil, nil))
}

package conversation_test

import "testing"

func TestAProviderWithoutLayersBuildsInEachSandbox(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		agent := w.Owner.Make("agents", object{"runtime": "shell"})
		scripts := w.Owner.Make("environments", object{"setup_script": "echo setup >> ran", "start_script": "echo start >> ran"})
		for range 2 {
			talk := w.Owner.Start(agent, "cat ran", object{"environment_id": scripts})
			equal(t, talk.Reply(), "setup\nstart")
			talk.HasStages("provision/started setup/started setup/done start/started start/done provision/done turn/started turn/done")
		}
		w.Owner.Get("/api/layers").Has("data", "[]")

		image := w.Owner.Make("environments", object{"image": "registry.example.com/base"})
		w.Owner.Start(agent, "true", object{"environment_id": image}).Fails("cannot use an image")
	})
}

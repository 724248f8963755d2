package api

import (
	"context"
	"net/http"

	"fountain/client"
	"fountain/internal/schedule"
	"fountain/internal/store"
)

type bySchedule struct {
	AgentID string `path:"agent_id"`
	ID      string `path:"id"`
}

type scheduleChange struct {
	AgentID string `path:"agent_id"`
	ID      string `path:"id"`
	Body    client.ScheduleInput
}

func (a *API) scheduleRoutes() {
	const all, one = oneTeammate + "/schedules", oneTeammate + "/schedules/{id}"

	register(a, route{pattern: "GET /api/team/schedules", id: "listAllSchedules", summary: "List every schedule, the soonest first", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.Schedule], error) {
			return enveloped(a.Schedules.List(ctx, a.Store.Read(), who.UserID, ""))
		})

	register(a, route{pattern: "GET " + all, id: "listSchedules", summary: "List an agent's schedules", access: fullKey},
		func(ctx context.Context, who caller, in *byAgent) (*data[[]client.Schedule], error) {
			return enveloped(a.Schedules.List(ctx, a.Store.Read(), who.UserID, in.AgentID))
		})

	register(a, route{pattern: "POST " + all, id: "createSchedule", summary: "Make a schedule", access: fullKey, status: http.StatusCreated},
		func(ctx context.Context, who caller, in *bodyByAgent[client.ScheduleInput]) (*data[client.Schedule], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.Schedule, error) {
				return a.Schedules.Create(ctx, tx, who.UserID, in.AgentID, in.Body)
			}))
		})

	register(a, route{pattern: "GET " + one, id: "getSchedule", summary: "Read a schedule", access: fullKey},
		func(ctx context.Context, who caller, in *bySchedule) (*data[client.Schedule], error) {
			return enveloped(schedule.Get(ctx, a.Store.Read(), who.UserID, in.AgentID, in.ID))
		})

	register(a, route{pattern: "PATCH " + one, id: "updateSchedule", summary: "Change a schedule", access: fullKey},
		func(ctx context.Context, who caller, in *scheduleChange) (*data[client.Schedule], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.Schedule, error) {
				return a.Schedules.Update(ctx, tx, who.UserID, in.AgentID, in.ID, in.Body)
			}))
		})

	register(a, route{pattern: "DELETE " + one, id: "deleteSchedule", summary: "Delete a schedule", access: fullKey},
		func(ctx context.Context, who caller, in *bySchedule) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Schedules.Delete(ctx, tx, who.UserID, in.AgentID, in.ID) })
		})

	register(a, route{pattern: "POST " + one + "/run", id: "runSchedule", summary: "Run a schedule now", access: fullKey, status: http.StatusAccepted},
		func(ctx context.Context, who caller, in *bySchedule) (*body[client.TeamMessage], error) {
			return bare(a.Schedules.RunNow(ctx, who.UserID, in.AgentID, in.ID))
		})
}

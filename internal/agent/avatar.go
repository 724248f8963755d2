package agent

// What a generated avatar can look like.
var (
	AvatarBases = []string{"robot", "human", "alien"}
	AvatarMoods = []string{"serious", "casual", "goofy"}
)

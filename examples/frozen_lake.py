"""Solves Gymnasium's FrozenLake, and checks the answer by playing in the environment itself."""

import gymnasium

import bellmax

env = gymnasium.make("FrozenLake-v1", map_name="4x4", max_episode_steps=100)
model = bellmax.Model.from_gymnasium(env)

# An episode is cut off after 100 steps, so the best action depends on the steps that are left.
solution = bellmax.solve(model, horizon=100, schedule=True)
print(f"The best chance of reaching the goal is {solution.initial_value:.4f}")

episodes, wins = 1000, 0.0
for episode in range(episodes):
    state, _ = env.reset(seed=episode)
    for step in range(100):
        state, reward, terminated, _, _ = env.step(solution.action(state, step))
        wins += float(reward)
        if terminated:
            break
print(f"The policy won {wins / episodes:.3f} of {episodes} games")

def update(Q, state, action, reward, next_state, terminated, alpha, gamma):
    raise NotImplementedError("to do")

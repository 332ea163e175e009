// Makes a scan count the marked positions, and move each to its place among them.

#define COMPACTS

Item load(const State *state, Index position)
{
    return is_marked(state, position);
}

Item combine(const State *state, Item left, Item right)
{
    return left + right;
}

void emit(const State *state, Index position, Item marks)
{
    if (is_marked(state, position))
        move(state, position, marks - 1);
}

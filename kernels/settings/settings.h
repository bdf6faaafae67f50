struct Settings {
    static constexpr int step = 1;
};

import java.util.Properties;

/** Reads a client's configuration from the command line. */
final class Settings {
  private Settings() {}

  /** Takes each argument from {@code first} on as KEY=VALUE. */
  static Properties parse(String[] args, int first) {
    Properties settings = new Properties();
    for (int i = first; i < args.length; i++) {
      String[] setting = args[i].split("=", 2);
      settings.put(setting[0], setting[1]);
    }
    return settings;
  }
}

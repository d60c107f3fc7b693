/* A PipeWire video source that sends damage, which no compositor without a graphics card does.
 *
 * It prints its node's id. For each line "X Y WIDTH HEIGHT COLOUR STEP" on stdin it fills that rectangle, adds STEP to
 * the frame's sequence number, and sends a frame whose damage is the rectangle. Rows are padded, and in RGBx.
 */
#include <pipewire/pipewire.h>
#include <spa/param/video/format-utils.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WIDTH = 333, HEIGHT = 201, STRIDE = 4 * WIDTH + 44 };

static struct pw_main_loop *main_loop;
static struct pw_stream *stream;
static uint8_t screen[HEIGHT][STRIDE];
static uint64_t sequence;

static void send_frame(struct spa_region damage) {
  struct pw_buffer *taken = pw_stream_dequeue_buffer(stream);
  if (!taken) return;
  struct spa_buffer *buffer = taken->buffer;
  memcpy(buffer->datas[0].data, screen, sizeof screen);
  *buffer->datas[0].chunk = (struct spa_chunk){.size = sizeof screen, .stride = STRIDE};
  struct spa_meta_header *header = spa_buffer_find_meta(buffer, SPA_META_Header)->data;
  *header = (struct spa_meta_header){.seq = sequence};
  struct spa_meta_region *regions = spa_buffer_find_meta(buffer, SPA_META_VideoDamage)->data;
  regions[0].region = damage;
  regions[1].region = SPA_REGION(0, 0, 0, 0);
  pw_stream_queue_buffer(stream, taken);
}

static void on_line(void *data, int descriptor, uint32_t mask) {
  (void)data, (void)mask;
  char line[100] = {0};
  unsigned x, y, width, height, colour, step;
  if (read(descriptor, line, sizeof line - 1) <= 0 ||
      sscanf(line, "%u %u %u %u %u %u", &x, &y, &width, &height, &colour, &step) != 6) {
    pw_main_loop_quit(main_loop);
    return;
  }
  const uint8_t pixel[4] = {colour >> 16, colour >> 8, colour, 0};
  for (unsigned row = y; row < y + height; row++)
    for (unsigned column = x; column < x + width; column++) memcpy(&screen[row][4 * column], pixel, 4);
  sequence += step;
  send_frame(SPA_REGION(x, y, width, height));
}

static void on_state(void *data, enum pw_stream_state old, enum pw_stream_state state, const char *error) {
  (void)data, (void)error;
  if (old == PW_STREAM_STATE_CONNECTING && state == PW_STREAM_STATE_PAUSED) printf("%u\n", pw_stream_get_node_id(stream));
  if (state == PW_STREAM_STATE_STREAMING) send_frame(SPA_REGION(0, 0, WIDTH, HEIGHT));
}

static const struct spa_pod *meta(struct spa_pod_builder *builder, uint32_t type, int size) {
  return spa_pod_builder_add_object(builder, SPA_TYPE_OBJECT_ParamMeta, SPA_PARAM_Meta, SPA_PARAM_META_type,
                                    SPA_POD_Id(type), SPA_PARAM_META_size, SPA_POD_Int(size));
}

static void on_param(void *data, uint32_t id, const struct spa_pod *param) {
  (void)data;
  if (id != SPA_PARAM_Format || !param) return;
  uint8_t room[1024];
  struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(room, sizeof room);
  const struct spa_pod *params[3];
  params[0] = spa_pod_builder_add_object(&builder, SPA_TYPE_OBJECT_ParamBuffers, SPA_PARAM_Buffers,
                                         SPA_PARAM_BUFFERS_buffers, SPA_POD_Int(8), SPA_PARAM_BUFFERS_blocks,
                                         SPA_POD_Int(1), SPA_PARAM_BUFFERS_size, SPA_POD_Int(sizeof screen),
                                         SPA_PARAM_BUFFERS_stride, SPA_POD_Int(STRIDE));
  params[1] = meta(&builder, SPA_META_Header, sizeof(struct spa_meta_header));
  params[2] = meta(&builder, SPA_META_VideoDamage, 16 * sizeof(struct spa_meta_region));
  pw_stream_update_params(stream, params, 3);
}

int main(void) {
  static const struct pw_stream_events events = {PW_VERSION_STREAM_EVENTS, .state_changed = on_state,
                                                 .param_changed = on_param};
  setlinebuf(stdout);
  pw_init(NULL, NULL);
  main_loop = pw_main_loop_new(NULL);
  struct pw_loop *loop = pw_main_loop_get_loop(main_loop);
  stream = pw_stream_new_simple(loop, "producer", pw_properties_new(PW_KEY_MEDIA_CLASS, "Video/Source", NULL), &events, NULL);
  uint8_t room[1024];
  struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(room, sizeof room);
  struct spa_video_info_raw info = {.format = SPA_VIDEO_FORMAT_RGBx, .size = {WIDTH, HEIGHT}, .framerate = {0, 1}};
  const struct spa_pod *format = spa_format_video_raw_build(&builder, SPA_PARAM_EnumFormat, &info);
  pw_stream_connect(stream, PW_DIRECTION_OUTPUT, PW_ID_ANY, PW_STREAM_FLAG_DRIVER | PW_STREAM_FLAG_MAP_BUFFERS, &format, 1);
  pw_loop_add_io(loop, STDIN_FILENO, SPA_IO_IN | SPA_IO_HUP, false, on_line, NULL);
  return pw_main_loop_run(main_loop);
}
